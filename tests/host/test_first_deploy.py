"""One bare host from refusal to reboot, by `pyinfra inventory deploy.py` as written. The tests run in order."""

import json
import re
import shutil

import pytest

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import downloads, scene
from rehearsal.go_sketch import GO_SKETCH
from sparkwright import KIT
from tests.support.box import BIN, QUICK_TO_START, Run
from tests.support.processes import process_lists

PASSWORD = "it's a $ecret pass"
# What a file holds, by its size outside /etc. Files that end in "-" are the account tools' own backups.
CONTENTS = """
find /etc -type f ! -name '*-' -exec md5sum {} + | sort -k2; find /etc ! -type f | sort
find /opt /usr /var/lib/sparkwright ! -type d -printf '%p %s\n' 2>/dev/null | sort
dpkg-query -W -f '${Package} ${Status}\n'; systemctl list-units --all --plain --no-legend 'sparkwright*'
systemctl show -p MemoryMin -p OOMScoreAdjust ssh.service user.slice
"""


@pytest.fixture(scope="module")
def bare(new_box, installed_disk):
    box = new_box("bare", downloads.layers())
    scene.place_standin(box.guest)
    box.sh("chpasswd; echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab", f"lab:{PASSWORD}\n".encode())
    box.sudo_password = box.settings["ansible_become_password"] = PASSWORD
    for name in ("checks", "files", "host", "rehearsal", "roles", "sparkwright"):
        shutil.copytree(KIT / name, box.folder / name)
    for name in ("config.py", "deploy.py"):
        shutil.copy(KIT / name, box.folder)
    add_the_manuals_role(box.folder)
    box.sparkwright = lambda *words: Run([BIN / "python", "-m", "sparkwright", *words], cwd=box.folder)
    box.before = set(box.sh(CONTENTS).splitlines())
    return box


def add_the_manuals_role(kit):
    page = (KIT / "docs/development/architecture.md").read_text()
    role = re.search(r"```python\n(# roles/greeting.*?)```", page, re.S)[1]
    (kit / "roles/greeting").mkdir()
    (kit / "roles/greeting/__init__.py").write_text(role)
    (kit / "roles/greeting/greeting.sh").write_text("echo Welcome\n")
    last = "    roles.verify.apply"
    (kit / "deploy.py").write_text((kit / "deploy.py").read_text().replace(last, f"    roles.greeting.apply()\n{last}"))


def pyinfra(box, *flags, **settings):
    box.configure(**settings)
    return Run([BIN / "pyinfra", "inventory", "deploy.py", *flags], cwd=box.folder, stdin="\n")


def last_report(box):
    report = json.loads(box.sh(f"cat $(ls {MAIN.reports}/2*.json | tail -n 1)"))
    return {check["name"]: check for check in report["checks"]}


def test_refusals_and_a_dry_run_change_nothing(bare):
    assert bare.sh("command -v python3 gcc || true") == ""
    before = bare.everything()
    pyinfra(bare, spark_platform="gb10").exits(1, "nothing was changed", "There is no nvidia-smi")
    pyinfra(bare, spark_memory_fraction=0.99).exits(1, "The largest spark_memory_fraction that fits is")
    pyinfra(bare, ansible_become_password=None).exits(1, "sudo wants a password")
    pyinfra(bare, ansible_become_password="wrong").exits(1, "sudo refused")
    pyinfra(bare, "--dry").exits(0, "Detected changes")
    bare.configure()
    bare.sparkwright("doctor").exits(0, "8000 is free")
    bare.sparkwright("plan").exits(0, "Install system packages", "Install vLLM 0.27.1", "The engine starts")
    bare.sparkwright("status").exits(1, "Nothing is deployed")
    assert bare.everything() == before


def test_without_the_budget_the_go_task_ends_in_length_and_the_deploy_fails(bare):
    """The small context leaves the task 512 tokens. tests/checks/test_real_vllm.py gives it all 26,000."""
    unlimited = {"spark_thinking_budget": -1, "spark_max_model_len": 2560, "spark_gate": "health,go_task"}
    pyinfra(bare, **QUICK_TO_START | unlimited).exits(
        1, "Check go_task:", "all 512 tokens", "no other verified release", "Nothing is serving now."
    )
    figures = last_report(bare)["go_task"]["figures"]
    assert (figures["finish_reason"], figures["completion_tokens"], figures["content_chars"]) == ("length", 512, 0)
    status = bare.status()
    assert (status["engine"], status["starts_at_boot"], status["release"]) == ("inactive", False, None)


def test_with_the_budget_it_answers_and_no_secret_shows(bare):
    with process_lists() as commands:
        output = pyinfra(bare, "-vvv", "--diff", spark_extra_env={"SOME_TOKEN": "tok-0123456789"}).exits(0)
    report = last_report(bare)
    assert {name: check["status"] for name, check in report.items()} == dict.fromkeys(
        ["health", "go_task", "efforts", "budget", "tools", "auth"], "pass"
    )
    assert report["go_task"]["figures"]["finish_reason"] == "stop"
    assert report["go_task"]["figures"]["content_chars"] == len(GO_SKETCH)
    assert report["go_task"]["figures"]["draft_acceptance"] > 0
    where, next_step = output.splitlines()[-2:]
    assert "stand-in-not-qwen is at http://127.0.0.1:8000/v1" in where and f"sudo cat {paths.KEYS}" in where
    assert "sparkwright connect" in next_step

    assert any("vllm serve" in command for command in commands)
    visible = "\n".join([output, *commands, bare.sh(f"journalctl; cat {MAIN.state} {MAIN.reports}/*.json")])
    for secret in (bare.sh(f"cat {paths.KEYS}"), "$ecret pass", "tok-0123456789"):
        assert secret not in visible
    bare.settings["spark_extra_env"] = {"SOME_TOKEN": "tok-0123456789"}


def test_no_gpu_extension_is_compiled_on_a_cpu(bare):
    assert bare.sh(f"find {paths.COMPILE_CACHES} -name build.ninja") == ""


def test_a_second_run_changes_nothing(bare):
    before = bare.everything(), bare.engine_start()
    output = pyinfra(bare).exits(0, "is serving, verified")
    assert "No changes" in output and not re.search(r"\] Success", output)
    brief = bare.sparkwright("deploy").exits(0).splitlines()
    assert len(brief) == 3 and "Nothing was changed" in brief[0], brief
    assert (bare.everything(), bare.engine_start()) == before  # a Go task would have left a report


def test_a_new_role_is_deployed_and_shows_in_the_plan(bare):
    assert bare.sh("cat /etc/profile.d/greeting.sh; echo >>/etc/profile.d/greeting.sh") == "echo Welcome"
    bare.sparkwright("plan").exits(0, "Rewrite /etc/profile.d/greeting.sh", "The engine keeps running.")


def test_a_newer_kits_supervisor_is_left_alone(bare):
    ours = bare.sh(f"cat {paths.GENERATION}; echo 999 >{paths.GENERATION}")
    pyinfra(bare).exits(1, "A newer sparkwright has deployed this host", "nothing was changed")
    bare.sparkwright("status").exits(0)
    bare.sh(f"echo {ours} >{paths.GENERATION}")


def test_the_service_is_confined_and_ssh_is_protected(bare):
    assert bare.sh("systemd-analyze verify /etc/systemd/system/sparkwright-* 2>&1") == ""
    pid = bare.sh(f"systemctl show --value -p MainPID {MAIN.unit}")
    assert bare.sh(f"ps -o user:20= -p {pid}") == paths.USER
    assert "NoNewPrivs:\t1" in bare.sh(f"cat /proc/{pid}/status")
    assert "Read-only" in bare.sh(f"! nsenter -m -t {pid} touch {paths.VAR}/x 2>&1")
    assert bare.sh("ss -Hltn 'sport = 8000'").split()[3] == "127.0.0.1:8000"
    assert bare.guest.ssh(f"cat {paths.KEYS} || cat {MAIN.current}/manifest.json").returncode != 0
    assert bare.sh(f"find {paths.RUNTIMES} -name 'api_server.*.pyc' | wc -l") != "0"
    assert bare.sh("systemctl show --value -p MemoryMin ssh.service") == str(192 << 20)
    assert bare.sh("systemctl show --value -p OOMScoreAdjust ssh.service") == "0"


def test_it_answers_after_a_reboot(bare):
    release = bare.status()["release"]
    bare.reboot()
    bare.assert_serves(release)


def test_uninstall_leaves_the_host_as_it_was_but_for_checkpoints(bare):
    bare.sh(f"mkdir -p {paths.CHECKPOINTS}; touch {paths.CHECKPOINTS}/weights")
    bare.sparkwright("uninstall").exits(0, f"Kept {paths.CHECKPOINTS}")
    bare.sh(f"test -e {paths.CHECKPOINTS}/weights")
    assert "Kept" not in bare.sparkwright("uninstall", "--checkpoints").exits(0)
    before = {line for line in bare.before if not line.startswith(str(paths.UV_CACHE))}  # the layer of downloads
    assert sorted(before ^ set(bare.sh(CONTENTS).splitlines())) == []
