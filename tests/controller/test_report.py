"""The page of `report` has what a maintainer needs, and none of what was planted in the readings."""

import json
import os
import shutil
import subprocess
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

import pytest

from host.contract import wire
from host.contract.replies import Status
from host.contract.state import Activation, Crash, Event, Stop
from host.records import store
from roles import preflight
from roles.preflight import Finding
from sparkwright import inventory
from sparkwright.deploying.survey import parse
from sparkwright.reporting import gathering, page
from sparkwright.reporting.gathering import Gathered

PROMPT = "my diagnosis is private"
BY = "dmitri@dmitris-laptop (pid 77)"
SETTINGS = {
    "ssh_user": "margaret",
    "ssh_hostname": "gpu7.example.org",
    "sudo_password": "correct horse",
    "spark_model": "okonkwo/finetune",
    "spark_hf_token": "a-token-of-the-hub",
    "spark_proxy": "http://bob:hunter22@proxy.example.org:3128",
    "spark_notify": "ntfys://ntfy.example.org/secret-topic",
    "spark_extra_env": {"WANDB_API_KEY": "wandb-secret-1"},
    "spark_extra_args": "--api-token very-secret-flag --seed 7",
    "spark_template_kwargs": {"system": PROMPT},
    "spark_keys": {"Ann Lee": "sha256:" + "ab" * 32},
}
LOG = f"""
Jan 01 10:00:00 vllm[7]: (APIServer pid=7) INFO 01-01 10:00:00 Received request: prompt: '{PROMPT}'
Jan 01 10:00:00 vllm[7]: (APIServer pid=7) DEBUG 01-01 10:00:00 prompt: 'Why? ImportError: {PROMPT}'
Jan 01 10:00:01 vllm[7]: (APIServer pid=7) ERROR 01-01 10:00:01 [serving.py:9] ValueError: cannot parse {PROMPT}
Jan 01 10:00:02 vllm[7]: (EngineCore pid=8) RuntimeError: Invalid regex {PROMPT}
Jan 01 10:00:03 vllm[7]: (EngineCore pid=8) RuntimeError: CUDA error: an illegal memory access
Jan 01 10:00:04 vllm[7]: PermissionError: /home/yusuf on gpu7, wandb-secret-1, sk-{"0f" * 24} of Margaret Okafor
Jan 01 10:00:05 sparkwright-activate[9]: Waiting up to 9 s for the running replies of revoked-rosa (1)
Jan 01 10:00:06 vllm[7]: ninja: no work to do.
"""
SPEED = {"name": "speed", "status": "pass", "detail": "decode 31.0 tokens/s, 71% of drafts accepted"}
TOOLS = {"name": "tools", "status": "fail", "detail": "no call was made", "cause": "a wrong parser"}
READINGS = {
    "os": "Ubuntu 24.04.4 LTS",
    "kernel": "6.17.0-1032-nvidia",
    "driver_loaded": "580.178.04",
    "packages": "nvidia-driver-580-open 580.178.04-0ubuntu0.24.04.1\nlibc6 2.39-0ubuntu8.5",
    "hostname": "gpu7",
    "accounts": "margaret Margaret Okafor,,,\nnvidia nvidia",
    "log": LOG,
    "free": "Mem: 121 65 50",
    "sandbox": "It works.",
    "with_speed": json.dumps({"at": "2027-01-01T09:00:00", "checks": [SPEED]}),
    "with_vision": '{"cut short',
    "failed_report": json.dumps({"checks": [SPEED, TOOLS]}),
}
FINDINGS = [
    Finding("ok", "certificate", "For spark.okafor.example, 192.0.2.7, until 2027-03-01."),
    Finding("note", "ufw", "It lets only 198.51.100.0/24, 2001:db8::17 reach port 8443."),
    Finding("stop", "gpu", "nvidia-smi says: GPU-0a1b2c3d-1111-2222-3333-444455556666, Serial Number: 1983725001234"),
]
PLANTED = [
    *(PROMPT, "dmitri", "margaret", "okafor", "okonkwo", "yusuf", "rosa", "Ann", "Lee", "Zed", "gpu7", "box-of-omar"),
    *("correct horse", "a-token", "hunter22", "secret-topic", "wandb-secret", "very-secret", "0f0f", "abab"),
    *("example", "192.0.2", "198.51", "db8", "0a1b2c3d", "1983725"),
]


@pytest.fixture
def found():
    empty = {"release": "0123456789ab", "url": "http://127.0.0.1:8000", "model": "okonkwo/finetune", "engine": "failed"}
    empty |= dict.fromkeys(["starts_at_boot", "healthy", "routed", "ready", "verified"], False)
    empty |= dict.fromkeys(["node", "unverified_because", "verdict", "last_verification", "stopped", "activating"])
    empty |= {name: [] for name in ("good_releases", "blocked_releases", "activations", "events")}
    at_the_start = "The engine crashed while starting.\n  ValueError: No available memory for the cache blocks"
    status = replace(
        wire.parse(Status, empty),
        stopped=Stop(BY, "then"),
        down_because=f"{BY} stopped it. It last crashed at noon: KeyError: {PROMPT}",
        network_url="https://spark.okafor.example:8443",
        named_keys=["Ann Lee", "Zed"],
        refuses_named_keys=True,
        events=[Event("then", f"The update of the system by {BY} has ended. Tell zed@example.org")],
        crashes=[Crash("then", "0123456789ab", f"OSError: {PROMPT}\nINFO {PROMPT}")],
        activations=[
            Activation("0123456789ab", BY, "then", "", outcome="failed", failure=at_the_start),
            Activation("0123456789ab", BY, "then", "", outcome="failed", failure=f"It died.\n  KeyError: {PROMPT}"),
        ],
    )
    target = inventory.make_target("box-of-omar", [], [], SETTINGS, Path())
    return Gathered(target, defaultdict(str, READINGS), FINDINGS, status)


def test_the_page_holds_no_secret_prompt_serial_number_or_name(found):
    text = page.page("Host 1", found)
    assert [planted for planted in PLANTED if planted.lower() in text.lower().replace("cannot", "")] == []


def test_the_page_keeps_what_a_maintainer_needs(found):
    text = page.page("Host 1", found)
    needed = [
        *("kernel 6.17.0-1032-nvidia", "nvidia-driver-580-open 580.178.04-0ubuntu0.24.04.1", "STOP  gpu", "2027-03-01"),
        *("spark_max_num_seqs: 16", "--seed 7", "sets WANDB_API_KEY", "/finetune", "Release      0123456789ab"),
        *("No available memory for the cache", "CUDA error: an illegal memory access", "Jan 01 10:00:01 vllm: Value"),
        *("tools: no call was made", "a wrong parser", "71% of drafts", "vision: never run", "ninja: 1", "Mem: 121 65"),
    ]
    assert [words for words in needed if words not in text] == []


def test_a_host_that_cannot_be_reached_still_gets_a_page(found):
    problem = "The host: priya@priyas-box: Permission denied. ssh: connect to host priyas-box port 22: No route"
    text = page.page("Host 1", Gathered(found.target, problems=[problem]))
    assert "Permission denied" in text and "spark_recipe" in text and "priya" not in text


def test_the_readings_succeed_on_a_host_with_no_records_and_find_a_failed_report(tmp_path):
    def read():
        functions = preflight.PROBE.read_text().partition("export LC_ALL")[0]
        script = functions + gathering.READINGS.read_text().replace("var=/var/lib/sparkwright", f"var={tmp_path}")
        environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return parse(subprocess.run(["sh"], input=script, env=environment, stdout=PIPE, text=True, check=True).stdout)

    for program in ("journalctl", "runuser"):
        (tmp_path / program).symlink_to(shutil.which("true"))
    assert read()["failed_report"] == read()["with_speed"] == ""
    store.write(tmp_path / "verifications/1/report.json", {"passed": False, "checks": [SPEED, TOOLS]})
    assert all("no call was made" in read()[name] for name in ("failed_report", "with_speed"))
