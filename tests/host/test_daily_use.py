"""What an owner does between upgrades, on one serving host. The tests run in order."""

import json
import os
import pty
import re
import signal
import subprocess
from xml.etree import ElementTree

import pytest
import requests
import yaml

from benchmarks.speed_alarm import slowed
from checks import NAMES
from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from tests.measure.on_host import assert_bench_and_ladder_work
from tests.support.box import BIN, MUTE, Run, until

SECRET = "tok-0123456789"
OWN_DEPLOY = re.search(r"```python\n(# my_deploy.py.*?)```", (scene.KIT / "docs/own-roles.md").read_text(), re.S)[1]


@pytest.fixture(scope="module")
def box(module_box):
    """Serves a stand-in whose answer is a right one to the Go task."""
    scene.place_standin(module_box.guest, "/srv/gopher", answer=scene.GO_ANSWER)
    module_box.settings |= {"spark_model": "/srv/gopher", "spark_extra_env": {"TOKEN": SECRET}}
    module_box.settings |= {"spark_max_model_len": 6144, "spark_gate": "health,efforts"}
    module_box.configure()
    module_box.sparkwright("plan").exits(0, "Hash the files in /srv/gopher", "The engine starts")
    module_box.deploy().exits(0, "Engine: loading the weights")
    return module_box


def verify(box, *flags, status=0):
    report = box.folder / "verify.json"
    output = box.sparkwright("verify", "--json", report, *flags).exits(status)
    return json.loads(report.read_text())[box.guest.name], output


def test_verify_runs_every_check_and_keeps_the_report(box, tmp_path):
    report, output = verify(box, "--junit", tmp_path / "junit.xml", "--html", tmp_path / "page.html")
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert statuses == dict.fromkeys(NAMES, "pass") | {"vision": "skip", "drafts": "skip"}, output
    assert report["ran_on"]["vllm"] == "0.27.1" and report["ran_on"]["kernel"] == os.uname().release
    assert report["ran_on"]["release"] == box.status()["release"] and report["compared_with"] is None
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")) == len(NAMES)
    assert "go_build" in (tmp_path / "page.html").read_text()
    assert "LRU" in box.sh(f"cat {MAIN.verifications}/*/exchanges/go_task.json")


def test_verify_says_what_changed_and_verifies_the_new_system(box):
    with box.apt_at_work():
        box.name_the_os("Updated OS")
        assert not box.status()["verified"]
        report, output = verify(box, "--only", box.settings["spark_gate"])
    assert report["compared_with"] == report["history"][0]["at"] and re.search(r"OS: Debian.* -> Updated OS", output)
    assert box.status()["verified"]


@pytest.mark.faults
def test_verify_says_what_got_slower_and_never_compares_with_that_run(box):
    baseline, _ = verify(box, "--only", "health,speed")
    freeze = next(box.guest.cgroup.rglob(MAIN.unit)) / "cgroup.freeze"
    # Far slower than the third that benchmarks.speed_alarm shows, so that other tests' load cannot hide it.
    with slowed(lambda stopped: freeze.write_text(str(int(stopped))), share=0.6):
        report, output = verify(box, "--only", "health,speed", status=1)
    assert "slower than the baseline" in output and [run["passed"] for run in report["history"][-2:]] == [True, False]
    box.sparkwright("status").says("FAILED: speed")
    assert verify(box, "--only", "health")[0]["compared_with"] == baseline["at"]


def test_a_new_budget_or_gate_needs_no_restart(box):
    def thought():
        body = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 300}
        return len(json.loads(box.request("/v1/chat/completions", body))["choices"][0]["message"]["reasoning"])

    pid = f"systemctl show --value -p MainPID {MAIN.unit}"
    before, engine, long_thought = box.status()["release"], box.sh(pid), thought()
    box.settings |= {"spark_thinking_budget": 16, "spark_gate": "health,auth"}
    box.configure()
    box.sparkwright("plan").exits(0, "Thinking budget  ", "The engine keeps running")
    box.deploy().exits(0, "Verifying release")
    good = box.status()["release"]
    assert good != before and thought() < long_thought / 4

    unlimited = box.deploy(spark_thinking_budget=-1, spark_gate="go_task")
    unlimited.exits(1, "Check go_task:", "remedy:", f"{good} is serving")
    assert thought() < long_thought / 4 and box.sh(pid) == engine


def test_plan_says_what_would_change_and_changes_nothing(box, tmp_path):
    box.configure()
    box.sparkwright("plan").exits(0, "Prune the release")  # the release that has just failed
    box.sparkwright("deploy").exits(0)
    before = box.everything()
    box.sparkwright("plan").exits(0, "Nothing to change.")
    (tmp_path / "mine.jinja").write_text((scene.KIT / "files/chat_template.jinja").read_text() + "A new line\n")
    box.configure(spark_port=8001, spark_template=str(tmp_path / "mine.jinja"), spark_extra_env={"TOKEN": "another"})
    wanted = ("port 8001", "+A new line", "another value in spark_extra_env", "RESTARTS")
    assert SECRET not in box.sparkwright("plan").exits(0, *wanted)
    box.configure(spark_model="HuggingFaceTB/SmolLM2-135M-Instruct")
    assert re.search(r"Download .* at main: 27\d MB", box.sparkwright("plan").exits(0, "RESTARTS"))
    box.configure(spark_model=MUTE, spark_memory_fraction=0.99)
    box.sparkwright("plan").exits(1, "The largest spark_memory_fraction")
    box.configure()
    assert box.everything() == before


def test_connect_prints_client_setups_that_work(box):
    run = box.sparkwright("connect", "--port", "0").says("until you press Ctrl-C")
    script = run.output.partition("# Claude Code")[0]
    environment = {"PATH": f"{BIN}:/usr/bin:/bin"}
    replies = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert replies.stdout.count(scene.ANSWER) == 3, replies.stderr
    run.process.send_signal(signal.SIGINT)
    run.exits(0)

    run = box.sparkwright("connect", "--json", "--port", "0").says("until you press Ctrl-C")
    api = json.loads(run.output.splitlines()[0])
    listing = requests.get(f"{api['base_url']}/models", headers={"x-api-key": api["api_key"]}).json()
    assert listing["data"][0]["id"] == api["model"]
    box.sparkwright("connect", "--port", re.search(r":(\d+)/", api["base_url"])[1]).exits(1, "Choose another")
    run.process.terminate()


def test_logs_follow_and_hide_secrets(box):
    run = box.sparkwright("logs", "-f").says("POST /v1/messages")
    box.sh(f"systemd-run --unit sparkwright-noise sh -c 'echo leaked {SECRET} here; sleep 2'")
    run.says("leaked **** here").process.send_signal(signal.SIGINT)
    assert SECRET not in run.exits(130)


def test_bench_and_ladder(box, tmp_path):
    assert_bench_and_ladder_work(box, tmp_path)


def test_a_users_own_deploy_runs_the_roles(box, tmp_path):
    (entry,) = yaml.safe_load((box.inventory / "hosts.yml").read_text())["sparks"]["hosts"].values()
    data = scene.settings() | box.settings | {key: value for key, value in entry.items() if key.startswith("ssh_")}
    (tmp_path / "hosts.py").write_text(f"sparks = [({box.guest.name!r}, {data!r})]")
    (tmp_path / "my_deploy.py").write_text(OWN_DEPLOY)
    Run([BIN / "pyinfra", "-y", "hosts.py", "my_deploy.py"], cwd=tmp_path).exits(0, "is serving, verified")
    assert "vLLM" in box.sh("cat /etc/motd")


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_told_otherwise(box, no_color, coloured):
    ours, theirs = pty.openpty()
    command = [BIN / "sparkwright", "deploy", "-v", "-i", box.inventory]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    shown = b""
    with subprocess.Popen(command, env=os.environ | {"NO_COLOR": no_color}, **streams):
        while b"sudo cat" not in shown and b"FAILED" not in shown:
            shown += os.read(ours, 4096)
    assert bool(re.search(rb"\x1b\[[\d;]*m", shown)) == coloured
    assert "\x1b" not in box.sparkwright("deploy").exits(0)


def test_a_stop_holds_until_start(box):
    box.sparkwright("stop").exits(0, "Stopped")
    box.sparkwright("verify").exits(1, "The server is not running")
    box.reboot()
    box.sh(f"systemctl start {paths.SENTINEL_UNIT}; sleep 2")
    box.sparkwright("status").exits(1, "NOT SERVING", "stopped it", "sparkwright start")
    assert box.engine_start() == ""
    box.sparkwright("start").exits(0, "is serving, verified")
    assert (box.status()["stopped"], box.status()["starts_at_boot"]) == (None, True)


@pytest.mark.faults
def test_the_timer_verifies_daily_and_after_a_boot_on_a_new_os(box):
    def runs():
        return box.sh(f"ls {MAIN.verifications}/*/report.json").split()

    def tick():
        box.sh(f"systemctl start --wait {MAIN.verify_unit} || true")

    box.sh(f"rm -rf {MAIN.verifications}/*")  # of earlier tests
    verify(box)
    box.deploy(spark_verify_timer=True).exits(0)
    tick()
    assert len(runs()) == 1 and "04:00" in box.sh(f"systemctl list-timers {paths.VERIFY_TIMER}")

    box.name_the_os("Newer OS")
    box.reboot()
    until(lambda: len(runs()) == 2 and box.status()["verified"], every=2)
    assert box.status()["last_verification"]["passed"]

    box.sh(f'sed -i \'s/"at": "20../"at": "2020/\' {runs()[-1]}; cp -r $(dirname {runs()[-1]}) /run/aged')
    box.sh(f"mv /run/aged {MAIN.verifications}/$(basename $(dirname {runs()[-1]}) | sed 's/^..../2020/')")
    tick()
    assert len(runs()) == 4
    box.deploy().exits(0)
    assert box.sh(f"systemctl is-enabled {paths.VERIFY_TIMER} || true") == "disabled"
