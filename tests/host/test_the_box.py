"""The clock's limit, another disk for the models, `disk` and `report`. The tests run in order, on one host."""

import re
from pathlib import Path

import pytest

from benchmarks.rebuild import hub
from host.contract import paths
from rehearsal import image, scene
from tests.support.box import until

pytestmark = pytest.mark.faults

MODELS, MOUNT = "/mnt/big disk/models", "mount --bind /srv/disk '/mnt/big disk'"
REPOSITORY = "models--any--30-0"
NVIDIA_SMI = """#!/bin/sh
case $1 in
    *=0,9000) echo 'The clock is not supported.'; exit 3;;
    --*-gpu-clocks*) echo "$1" >/run/clock;;
esac
"""


@pytest.fixture(scope="module")
def host(module_box):
    module_box.sh("cat >/srv/hub.py", Path(hub.__file__).read_bytes())
    module_box.sh(f"systemd-run python3 /srv/hub.py {scene.MODEL}")
    module_box.sh("install /dev/stdin /usr/local/bin/nvidia-smi", NVIDIA_SMI.encode())
    module_box.sh(f"mkdir /srv/disk '/mnt/big disk'; {MOUNT}")
    module_box.settings |= {"spark_model": "any/30-0", "spark_gate": "health,answer", "spark_proxy": None}
    module_box.settings |= {"spark_hf_endpoint": f"http://127.0.0.1:{hub.PORT}", "spark_model_revision": hub.COMMIT}
    module_box.deploy().exits(0)
    return module_box


def plan(host, **settings):
    host.configure(**settings)
    return host.sparkwright("plan")


def test_the_models_move_and_the_clock_is_limited_with_no_restart(host):
    engine, before = host.engine_start(), host.sh(f"du -sb {paths.CHECKPOINTS}/*")
    host.deploy(spark_gpu_clock_limit=9000).exits(1, "did not take spark_gpu_clock_limit", "not supported")
    host.settings |= {"spark_models_dir": MODELS, "spark_gpu_clock_limit": 2200}
    plan(host).exits(0, f"Keep checkpoints in {MODELS}, and move the 3", "clock, at 2200 MHz", "engine keeps running")
    assert "Downloading" not in host.deploy().exits(0, "/mnt/big disk is not in /etc/fstab")
    assert host.sh("cat /run/clock") == "--lock-gpu-clocks=0,2200" and host.engine_start() == engine
    assert host.sh(f"du -sb {paths.CHECKPOINTS}/*") == before and host.sh("ls /srv/disk/models") == REPOSITORY
    assert host.sh(f"find {paths.VAR} -name '{REPOSITORY}'") == ""
    plan(host).exits(0, "Nothing to change")


def test_after_a_boot_the_limit_is_back_and_a_missing_disk_is_named_and_not_downloaded_over(host):
    release, missing = host.status()["release"], f"{MODELS} (spark_models_dir), whose disk is not mounted"
    host.reboot()
    until(lambda: missing in host.status()["down_because"], 60)
    assert host.sh("cat /run/clock") == "--lock-gpu-clocks=0,2200"
    for command in ("doctor", "deploy", "start", "disk"):
        host.sparkwright(command).exits(1, missing)
    assert host.sh("ls -A '/mnt/big disk'") == ""
    host.sh(MOUNT)
    host.assert_serves(release)  # by itself


def test_plan_and_disk_name_what_is_unneeded_and_free_leaves_the_way_back(host):
    host.deploy(spark_thinking_budget=39).exits(0)  # the release from which the engine was started always stays
    first = host.status()["release"]
    host.deploy(spark_thinking_budget=40).exits(0)
    second = host.status()["release"]
    host.deploy(spark_thinking_budget=41).exits(0)
    assert "Prune" not in plan(host, spark_thinking_budget=40).exits(0)
    assert re.findall("Prune (.*):", plan(host, spark_thinking_budget=42).exits(0)) == [f"the release {first}"]
    host.sh(f"fallocate -l 50000000 {paths.CHECKPOINTS}/{REPOSITORY}/blobs/old{paths.PARTIAL}")
    listed = host.sparkwright("disk").exits(0, "vLLM 0.27.1", "MB is unneeded")
    assert re.search(rf"checkpoint +any/30-0@1+ +3\d MB +.*{second}", listed) and re.search(r"runtime .* GB", listed)
    assert re.findall(r"^\w+ +(.*?) +\d+ MB +unneeded", listed, re.MULTILINE) == [first, "unfinished downloads"]
    host.sparkwright("disk", "--free").exits(0, "Freed 5")
    host.sparkwright("disk", "--free").exits(0, "nothing to remove")
    host.sparkwright("rollback").exits(0, f"Release {second} is serving, verified")


def test_a_report_names_nobody_and_needs_no_supervisor(host):
    secrets = [host.sh(f"cat {paths.KEYS}"), host.guest.name, "Rosalind", f"/home/{image.USER}", "root@"]
    host.sparkwright("keys", "add", "Rosalind").exits(0)
    host.sparkwright("verify", "--only", "speed").exits(0)
    whole = host.sparkwright("report").exits(0, "## Status", "speed: pass", "It works", "whose disk is not mounted")
    host.sh(f"mv {paths.PROGRAM} /var/tmp")
    broken = host.sparkwright("report").exits(0, "supervisor on this host is damaged", "## Doctor", "speed: pass")
    assert [secret for secret in secrets if secret in whole + broken] == []
    print(whole)


def test_uninstall_takes_the_limit_off_and_keeps_the_models_until_told(host):
    host.sh(f": >{paths.PACKAGES_ADDED}")  # to purge them takes long
    host.sparkwright("uninstall").exits(0, f"Kept {MODELS}")
    assert host.sh("cat /run/clock; ls /srv/disk/models").split() == ["--reset-gpu-clocks", REPOSITORY]
    host.sh(f"test ! -e {paths.CLOCK_LIMIT}; test ! -L {paths.CHECKPOINTS}")
