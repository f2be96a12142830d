"""Upgrades that go well and badly. The `box` fixture ends each with a deploy that must converge."""

import json
import re
import signal

import pytest

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from sparkwright import KIT
from tests.support.box import cut_power_in, until

ODD_TEXT = "a \"b\" 'c' $HOME %h `id`;\nExecStart=/bin/false"


def assert_refused_with_no_downtime(box, message, **settings):
    start = box.engine_start()
    output = box.deploy(**settings).exits(1, message)
    assert box.engine_start() == start
    box.assert_serves(box.good)
    return output


def test_missing_weights_are_refused(box):
    box.sh(f"mkdir /srv/empty; cp {scene.MODEL}/config.json /srv/empty")
    assert_refused_with_no_downtime(box, "has no config.json with .safetensors", spark_model="/srv/empty")
    assert_refused_with_no_downtime(box, "is not a directory on the host", spark_model="/srv/nowhere")


def test_settings_that_do_not_fit_in_memory_are_refused(box):
    assert_refused_with_no_downtime(box, "The largest spark_memory_fraction that fits", spark_memory_fraction=0.95)


def test_an_earlier_kits_priority_for_logins_is_taken_back(box):
    drop_in = "/etc/systemd/system/ssh.service.d/sparkwright.conf"
    box.sh(f"echo OOMScoreAdjust=500 >>{drop_in}; systemctl daemon-reload; systemctl restart ssh")
    assert box.sh("cat /proc/self/oom_score_adj") == "500"  # a guest may raise it, but not lower it to -900
    box.deploy().exits(0)
    assert box.sh("cat /proc/self/oom_score_adj") == "0"


def test_a_taken_port_is_refused(box):
    box.sh("systemd-run --unit tenant python3 -m http.server --bind 127.0.0.1 8001")
    until(lambda: box.sh("ss -Hltn 'sport = 8001'"))
    assert_refused_with_no_downtime(box, "8001 is taken by python3", spark_port=8001)
    box.sh("systemctl stop tenant")


def test_a_release_that_was_starting_when_the_power_went_is_blocked_and_the_good_one_comes_back(box):
    candidate = cut_power_in(box, "starting")
    box.assert_serves(box.good)
    assert box.status()["blocked_releases"] == [candidate]


def test_an_upgrade_outlives_its_controller_and_rolls_back_offline(box, tmp_path):
    template = (KIT / "files/chat_template.jinja").read_text()
    (tmp_path / "mine.jinja").write_text("{{ motto }}" + template)
    upgrade = {
        "spark_template": str(tmp_path / "mine.jinja"),
        "spark_template_kwargs": {"model_family": "qwen3.6", "motto": ODD_TEXT},
        "spark_reasoning_effort": "xhigh",
        "spark_extra_env": {"ODD": ODD_TEXT},
    }
    activations = len(box.status()["activations"])
    first = box.deploy(**upgrade).says("Checking release")
    with box.held_in("checking"):
        box.deploy(**upgrade).exits(1, "Another deploy is running", f"(pid {first.process.pid})")
        first.process.send_signal(signal.SIGINT)
        first.exits(130, "goes on by itself")
        second = box.deploy(**upgrade).says("already under way")
    second.exits(0, "is serving, verified")
    assert len(box.status()["activations"]) == activations + 1

    tokens = json.loads(box.request("/tokenize", {"messages": [{"role": "user", "content": "Hi"}]}))["tokens"]
    prompt = json.loads(box.request("/detokenize", {"tokens": tokens}))["prompt"]
    assert prompt.startswith(ODD_TEXT) and "Reasoning effort" not in prompt  # Qwen3.6 has no effort sentence
    assert f"ODD={ODD_TEXT}\0" in box.sh(f"cat /proc/$(systemctl show --value -p MainPID {MAIN.unit})/environ")

    box.sh("ip route del default")
    box.sparkwright("rollback").exits(0, f"Release {box.good} is serving, verified.")
    box.sh("ip route add default via 10.0.2.2")
    box.sparkwright("rollback", "0123456789ab").exits(1, "There is no release 0123456789ab")


def test_an_os_update_makes_the_box_unverified_until_a_deploy_or_the_host_has_run_the_gate(box):
    start = box.engine_start()
    with box.apt_at_work():
        box.name_the_os("Updated OS")
        box.sparkwright("status").exits(1, "UNVERIFIED", "to Updated OS")
        box.deploy().exits(0, "Verifying release")
    box.name_the_os("Newer OS")
    until(lambda: box.status()["verified"], every=2)
    assert box.engine_start() == start


def test_a_silent_holder_blocks_only_until_its_lease_ends(box):
    holder = f"echo other 1 someone@laptop >{paths.RUN}/deploy.lease"
    box.sh(holder)
    box.deploy().exits(1, "someone@laptop")
    box.sh(f"touch -d '3 minutes ago' {paths.RUN}/deploy.lease")
    box.deploy().exits(0)


def test_a_bad_flag_is_refused_and_pruning_then_spares_good_releases_and_what_is_not_ours(box):
    theirs = [f"{MAIN.releases}/notes", f"{paths.RUNTIMES}/aaaaaaaaaaaa", f"{paths.CHECKPOINTS}/models--me--mine"]
    old_runtime = f"{paths.RUNTIMES}/bbbbbbbbbbbb"
    box.sh(f"mkdir -p {' '.join(theirs)} {old_runtime}; cp {paths.TOOLS}/{paths.MARKER} {old_runtime}")
    failed = assert_refused_with_no_downtime(box, "unrecognized arguments: --no-such", spark_extra_args="--no-such")
    good = box.status()["good_releases"]
    box.deploy().exits(0)
    assert set(box.sh(f"ls {MAIN.releases}").split()) == {"notes", *good}
    assert re.search(r"Release (\w+) was refused", failed)[1] not in good
    box.sh(f"ls -d {' '.join(theirs)} {scene.MODEL}/model.safetensors /srv/mute/config.json; test ! -e {old_runtime}")


@pytest.mark.faults
def test_hand_edits_are_found_and_repaired(box):
    box.sh(f"echo edited >>{MAIN.current}/chat_template.jinja")
    unit = f"/etc/systemd/system/{MAIN.unit}"
    box.sh(f"echo '# edited' >>{unit}; mkdir {unit}.d; printf '[Service]\\nNice=5\\n' >{unit}.d/override.conf")
    box.sparkwright("status").exits(1, "changed by hand")
    box.sparkwright("plan").exits(
        0, "chat_template.jinja, which was edited", f"Rewrite {unit}", "Set aside", "RESTARTS"
    )
    box.deploy().exits(0, "Starting release")
    box.sparkwright("plan").exits(0, "Nothing to change")
    assert "edited" not in box.sh(f"tail -n 1 {MAIN.current}/chat_template.jinja")
