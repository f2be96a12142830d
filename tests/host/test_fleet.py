"""Three servers behind a router. The tests run in order."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from tests.support.fleet import Fleet, table

ROUTER_PORT = 8080


@pytest.fixture(scope="module")
def fleet(new_box, installed_disk, lan, tmp_path_factory):
    sparks = [new_box(name, [installed_disk]) for name in ("one", "two", "three")]
    small = {"spark_max_model_len": 4096, "spark_gate": "health,auth", "spark_bind": "0.0.0.0"}
    fleet = Fleet(tmp_path_factory.mktemp("fleet"), sparks, [router := new_box("router")], **small)
    fleet.router_address = lan.plug(router)
    for box in sparks:
        scene.place_standin(box.guest)
        fleet.host_settings[box] = {"spark_address": lan.plug(box)}
    fleet.first_output = fleet.deploy().exits(0, "3 of 3 servers")
    fleet.url = f"http://127.0.0.1:{router.guest.forward(ROUTER_PORT)}"
    fleet.key = router.sh(f"cat {paths.ROUTER_KEYS}")
    return fleet


def post(fleet, *texts, route="/v1/chat/completions", key=None, **fields):
    turns = [{"role": role, "content": text} for role, text in zip(itertools.cycle(["user", "assistant"]), texts)]
    body = {"model": scene.MODEL.rpartition("/")[2], "messages": turns, "max_tokens": 200, **fields}
    headers = {"x-api-key": fleet.key if key is None else key}
    return requests.post(fleet.url + route, json=body, headers=headers, stream=True, timeout=300)


def answer(fleet, text, stream):
    reply = post(fleet, text, stream=stream)
    if not (stream and reply.ok):
        return reply.json()["choices"][0]["message"]["content"] if reply.ok else reply.status_code
    events = [json.loads(line[6:]) for line in reply.iter_lines() if line.startswith(b"data: {")]
    return "".join(choice["delta"].get("content") or "" for event in events for choice in event["choices"])


def served(fleet):
    """How many requests each server has had from the router."""
    count = f"journalctl --sync; journalctl -u {MAIN.unit} | grep -c '{fleet.router_address}:.*POST' || true"
    return [int(box.sh(count)) for box in fleet.sparks]


def spread(fleet, conversations):
    before = served(fleet)
    assert {post(fleet, *texts, max_tokens=4).status_code for texts in conversations} == {200}
    return [now - then for now, then in zip(served(fleet), before, strict=True)]


@contextmanager
def steady_load(fleet):
    done, answers, numbers = threading.Event(), [], itertools.count()

    def client(stream):
        while not done.wait(1):
            answers.append(answer(fleet, f"Question {next(numbers) % 12}", stream))

    with ThreadPoolExecutor() as pool:
        clients = pool.map(client, [True, False, True])
        try:
            yield answers
        finally:
            done.set()
        list(clients)


def test_hosts_are_activated_in_turn_and_a_second_run_changes_nothing(fleet):
    statuses = [box.status() for box in fleet.sparks]
    assert table(fleet.first_output) == [*[(statuses[0]["release"], "verified")] * 3, ("-", "routing")]
    for earlier, later in itertools.pairwise(statuses):
        assert earlier["verdict"]["at"] <= later["activations"][0]["at"]
    assert fleet.key not in fleet.first_output
    assert "] Success" not in fleet.sparkwright("deploy", "-v").exits(0, "No changes")
    assert fleet.sparkwright("plan").exits(0).count("Nothing to change") == 4


def test_keys_are_enforced_and_streams_arrive_as_they_are_made(fleet):
    for route in ("/v1/chat/completions", "/v1/messages", "/invocations"):
        assert [post(fleet, "Hi", route=route, key=key).status_code for key in (None, "", "wrong")] == [200, 401, 401]
    began = time.monotonic()
    reply = post(fleet, "Hi", stream=True, max_tokens=600, thinking_token_budget=-1)
    arrivals = [time.monotonic() - began for line in reply.iter_lines(chunk_size=None) if line]
    assert arrivals[1] < arrivals[-1] / 2


def test_a_router_is_not_configured_while_another_deploy_holds_it(fleet):
    (router,) = fleet.routers
    router.sh(f"mkdir -p {paths.RUN}; echo other 1 someone@laptop >{paths.RUN}/deploy.lease")
    fleet.deploy().exits(1, "Another deploy is running on this host: someone@laptop")
    router.sh(f"rm {paths.RUN}/deploy.lease")


@pytest.mark.faults
def test_a_conversation_stays_on_one_host_and_new_ones_spread(fleet):
    turns = ["A long story", "Go on", "And then?", "It ended", "Why?", "Because", "Oh"]
    assert sorted(spread(fleet, [turns[:count] for count in (1, 3, 5, 7)])) == [0, 0, 4]
    assert min(spread(fleet, [[f"Topic {number}"] for number in range(9)])) > 0


@pytest.mark.faults
def test_a_rolling_upgrade_under_load_loses_no_request(fleet):
    starts = [box.engine_start() for box in fleet.sparks]
    fleet.settings["spark_max_num_seqs"] = 4
    with steady_load(fleet) as answers:
        fleet.deploy().exits(0, "3 of 3 servers")
    assert not set(starts) & {box.engine_start() for box in fleet.sparks}
    assert len(answers) > 50 and set(answers) == {scene.ANSWER}
    print(f"{len(answers)} requests")


@pytest.mark.faults
def test_the_first_failure_stops_the_rest_and_a_failing_release_gets_no_traffic(fleet):
    good, activations = fleet.sparks[0].status()["release"], fleet.sparks[1].status()["activations"]
    with steady_load(fleet) as answers:  # with no budget, the new release would answer them with nothing
        output = fleet.deploy(spark_thinking_budget=-1, spark_gate="go_task").exits(1, "failed first")
    assert table(output)[:3] == [(good, "activation failed"), (good, "held back"), (good, "held back")]
    assert fleet.sparks[1].status()["activations"] == activations
    assert set(answers) == {scene.ANSWER}


@pytest.mark.faults
def test_an_unreachable_host_fails_the_run_and_the_rest_serve(fleet):
    good = fleet.sparks[0].status()["release"]
    fleet.sparks[0].guest.kill()
    output = fleet.deploy().exits(1, "Check that the box is on", "2 of 3 servers")
    assert table(output)[:3] == [("-", "unreachable"), (good, "unchanged"), (good, "unchanged")]
    assert {answer(fleet, f"Question {number}", stream=False) for number in range(12)} == {scene.ANSWER}
