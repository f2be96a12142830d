"""A restart is a wait, no reply is cut, and only a proven release answers."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import requests

from host.contract import paths
from host.contract.servers import ENGINE_PORT, MAIN
from rehearsal import scene
from tests.support.box import ANSWERS_EMPTY, BIN, Run, until
from tests.support.people import HELLO, Person, answer_of

UNPROVEN = ANSWERS_EMPTY | {"spark_served_model_name": HELLO["model"]}
RESTARTING = {"spark_max_num_seqs": 4}
LONGEST = 30_000  # tokens


@pytest.fixture(scope="module")
def host(module_box):
    module_box.settings |= {"spark_bind": "0.0.0.0", "spark_gate": "health,answer", "spark_max_model_len": 32768}
    module_box.deploy().exits(0)
    return module_box


@pytest.fixture
def ann(host):
    """Each test leaves a verified release serving, but not always the same one."""
    return Person(f"http://127.0.0.1:{host.guest.forward(8000)}", host.sh(f"cat {paths.KEYS}"))


def errors(host):
    days = json.loads(host.sh(f"python3 {paths.PROGRAM} usage", b'{"since": ""}'))["days"]
    return sum(names.get("(api-keys)", {}).get("errors", 0) for names in days.values())


def position(host):
    return host.sh(f"cat {MAIN.door} 2>/dev/null || echo shut")


def test_a_failed_upgrade_cuts_no_reply_and_answers_nobody(host, ann):
    with ann.asking() as answers, ThreadPoolExecutor(1) as pool:
        run = host.deploy(**UNPROVEN).says("Checking release")
        with host.held_in("checking"):
            long_reply = pool.submit(answer_of, ann.think(2500))
        run.says("Starting release")
        assert long_reply.result() == scene.ANSWER
        assert requests.get(f"{ann.url}/health", timeout=5).status_code == 503
        run.exits(1, "went back")
    assert set(answers) == {scene.ANSWER} and errors(host) == 0
    assert requests.get(f"{ann.url}/health", timeout=5).ok


def test_the_address_and_the_limits_change_with_no_restart(host, ann):
    engine, moved = json.loads(host.engine_start())["invocation"], f"http://127.0.0.1:{host.guest.forward(8001)}"
    changes = {"spark_port": 8001, "spark_max_body_mib": 1, "spark_public_metrics": True}
    host.deploy(**changes).exits(0, ":8001/v1")
    assert requests.get(f"{moved}/metrics", timeout=5).ok
    too_long = requests.post(f"{moved}/v1/completions", data=b" " * (2 << 20), headers={"x-api-key": ann.key})
    assert too_long.status_code == 413
    host.deploy().exits(0)
    assert requests.get(f"{ann.url}/metrics", timeout=5).status_code == 401
    assert json.loads(host.engine_start())["invocation"] == engine


@pytest.mark.faults
def test_people_keep_their_budget_until_a_new_one_has_passed(host, ann):
    def thought():
        return len(ann.openai.chat.completions.create(**HELLO).choices[0].message.reasoning)

    before, run = thought(), host.deploy(spark_thinking_budget=32, spark_gate="health,budget")
    run.says("Verifying release")
    with host.held_in("verifying"):
        assert thought() == before
    run.exits(0)
    assert thought() < before / 4
    host.deploy().exits(0)


@pytest.mark.faults
def test_stop_now_ends_each_reply_with_an_error_and_then_says_so_at_once(host, ann):
    counted, stream = errors(host), ann.think(LONGEST)
    with ThreadPoolExecutor(1) as pool:
        whole = {"max_tokens": LONGEST, "thinking_token_budget": -1}
        unstreamed = pool.submit(
            requests.post, f"{ann.url}/v1/chat/completions", json=HELLO | whole, headers={"x-api-key": ann.key}
        )
        patient = host.sparkwright("stop").says("running replies of (api-keys) (2)")
        patient.process.kill()
        hurried = host.sparkwright("stop", "--now")
        with pytest.raises(openai.APIError, match="stopping or restarting"):
            answer_of(stream)
        assert unstreamed.result().status_code == 503
    hurried.exits(0, "Cutting the running replies")
    assert errors(host) == counted + 2
    host.reboot()
    with pytest.raises(openai.InternalServerError, match="owner has stopped"):
        until(lambda: position(host) == "stopped") and ann.ask()
    started = host.sparkwright("start").says("Checking release")
    assert ann.ask() == scene.ANSWER
    started.exits(0)


@pytest.mark.faults
@pytest.mark.parametrize("phase", ["checking", "draining", "starting"])
def test_cancel_goes_back(host, ann, phase):
    release, engine = host.status()["release"], json.loads(host.engine_start())["invocation"]
    stream = ann.think(LONGEST) if phase == "draining" else None
    with ann.asking() as answers:
        run = host.deploy(spark_max_num_seqs=3).says("Checking release")
        until(lambda: host.phase() == phase, every=0.05)
        host.sparkwright("cancel").exits(0, f"Release {release} is serving, verified")
        run.exits(1, "was cancelled")
    assert set(answers) == {scene.ANSWER}
    assert (json.loads(host.engine_start())["invocation"] == engine) == (phase != "starting")
    if stream:
        stream.close()
    host.sparkwright("cancel").exits(1, "No activation is under way")


@pytest.mark.faults
def test_a_crash_and_a_flushed_firewall_need_nobody(host, ann):
    impatient = ann.openai.with_options(max_retries=0)
    host.sh(f"systemctl kill --signal KILL {MAIN.unit}; nft flush ruleset")
    until(lambda: not host.sh(f"ss -Hltn sport = {ENGINE_PORT}"), every=0.01)
    assert impatient.chat.completions.create(**HELLO, max_tokens=160).choices[0].message.content == scene.ANSWER
    host.sh("nft flush table inet sparkwright")
    until(lambda: "skuid" in host.sh("nft list ruleset"), 10)
    until(lambda: not host.stored_state()["starting"])


@pytest.mark.faults
def test_after_a_boot_on_a_changed_system_the_gate_comes_first_and_connect_keeps_its_tunnel(host, ann):
    connect = Run([BIN / "sparkwright", "connect", "--json", "--port", "0", "-i", host.inventory]).says("Ctrl-C")
    try:
        tunnel = json.loads(connect.output.splitlines()[0])
        host.sh(f"systemctl stop {paths.SENTINEL_UNIT}")  # or it might run the gate before the boot
        host.name_the_os("A later one")
        host.reboot()
        connect.says(" again.\n")
        assert Person(tunnel["base_url"].removesuffix("/v1"), tunnel["api_key"]).ask() == scene.ANSWER
        assert host.status()["verdict"]["machine"]["os"] == "A later one"
        until(lambda: host.status()["ready"])
    finally:
        connect.process.kill()


@pytest.mark.faults
def test_no_request_fails_across_a_deploy_a_rollback_and_a_tune(host, ann, tmp_path):
    def lasting_three_minutes():
        """The engine is made to pause, so that the reply is long on any machine and costs it little."""
        began, answer = time.monotonic(), pool.submit(answer_of, ann.think(12_000))
        while time.monotonic() < began + 180:
            assert not answer.done()
            host.signal_engine_core("STOP")
            time.sleep(3)
            host.signal_engine_core("CONT")
            time.sleep(0.2)
        return answer.result()

    (tmp_path / "candidates.yml").write_text("knobs: {slots: {two: {settings: {spark_max_num_seqs: 2}}}}")
    (tmp_path / "work.jsonl").write_text("\n".join(json.dumps(HELLO | {"max_tokens": 8 + n}) for n in range(4)))
    with ann.asking() as answers, ThreadPoolExecutor(2) as pool:
        long_reply = pool.submit(lasting_three_minutes)
        run = host.deploy(**RESTARTING).says("running replies of (api-keys)")
        time.sleep(40)
        answered = len(answers)
        until(lambda: len(answers) > answered)
        assert not long_reply.done(), "the door opens again while one long reply holds up the restart"
        run.exits(0)
        assert long_reply.result() == scene.ANSWER
        rollback = host.sparkwright("rollback").says("Verifying release")
        assert position(host) == "open"
        rollback.exits(0)
        host.configure()
        work = ["--workload", tmp_path / "work.jsonl", "--streams", "1"]
        host.sparkwright("tune", "--candidates", tmp_path / "candidates.yml", *work).exits(0)
    assert set(answers) == {scene.ANSWER}
