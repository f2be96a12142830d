"""The door in front of a host's own server."""

import hashlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest
import requests

from host.contract import paths
from host.contract.keys import hashed
from host.contract.servers import MAIN
from roles.door import configuration
from tests.door.clients import KEYS, reply, sent, statuses, still_waiting
from tests.support.box import until
from tests.support.certificates import Authority
from tests.support.vllm import free_port

pytestmark = pytest.mark.slow

PLACES = configuration.Places()
HELLO = {"model": "any", "messages": [{"role": "user", "content": "Hello"}], "max_tokens": 8}
SDKS = {
    openai: lambda url, **options: openai.OpenAI(base_url=f"{url}/v1", api_key=KEYS[0], **options).chat.completions,
    anthropic: lambda url, **options: anthropic.Anthropic(base_url=url, api_key=KEYS[0], **options).messages,
}
each_sdk = pytest.mark.parametrize("sdk", SDKS, ids=lambda sdk: sdk.__name__)


class Door:
    """It is shut at first."""

    def __init__(self, haproxy, targets):
        self._haproxy, self._targets, self.port = haproxy, targets, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        haproxy.write(paths.DOOR_KEYS, "".join(f"{hashed(key.encode())}\n" for key in KEYS))
        self.load()

    def load(self, **settings):
        target = self._targets(sparks={"one": {"spark_port": self.port, **settings}})["one"]
        self._haproxy.load(configuration.of_servers(target, hop=""))

    def say(self, position):
        self._haproxy.write(MAIN.door, position)

    def shut(self):
        self._haproxy.path(MAIN.door).unlink()


@pytest.fixture
def door(haproxy, targets):
    return Door(haproxy, targets)


def test_requests_wait_until_it_opens_and_through_a_reload(door, engine):
    before = sent(door.port)
    assert still_waiting([before])
    door.load(spark_hold_seconds=100)
    waiting = [before, sent(door.port)]
    assert still_waiting(waiting) == waiting and not engine.requests
    door.say("open")
    assert statuses(waiting) == [200, 200]
    assert [each["x-forwarded-for"] for each in engine.requests] == ["127.0.0.1"] * 2, "for vLLM's log"


def test_a_running_stream_ends_whole_when_it_shuts_and_is_reloaded(door, engine):
    door.say("open")
    stream = sent(door.port, path="/stream").getresponse()
    assert stream.readline() == b"first\n"
    door.shut()
    door.load()
    assert still_waiting([sent(door.port)])
    engine.streams_may_end.set()
    assert stream.read() == b"last\n"


@each_sdk
def test_after_the_hold_an_sdk_reads_the_error_and_tries_again_when_it_is_told_to(door, sdk, monkeypatch):
    door.load(spark_hold_seconds=1)
    began = time.monotonic()
    with pytest.raises(sdk.InternalServerError, match="starting or restarting") as raised:
        SDKS[sdk](door.url, max_retries=0).create(**HELLO)
    assert time.monotonic() - began >= 1
    assert (raised.value.status_code, raised.value.response.json()["error"]["type"]) == (503, "api_error")

    door.load(spark_hold_seconds=0)
    pauses = []
    monkeypatch.setattr(time, "sleep", lambda seconds: (pauses.append(seconds), door.say("open")))
    assert SDKS[sdk](door.url).create(**HELLO).id
    assert pauses == [5]


@each_sdk
def test_a_stop_is_told_at_once_and_not_tried_again(door, sdk):
    waiting = sent(door.port)
    assert still_waiting([waiting])
    door.say("stopped")
    assert "owner has stopped" in reply(waiting)[1]["error"]["message"]
    with pytest.raises(sdk.InternalServerError, match="owner has stopped") as raised:
        SDKS[sdk](door.url).create(**HELLO)
    assert raised.value.request.headers["x-stainless-retry-count"] == "0"


def test_health_never_waits_and_says_whether_it_is_open(door):
    def found():
        return {requests.get(door.url + path, timeout=5).status_code for path in ("/health", "/ready", "/metrics")}

    assert found() == {503}
    door.say("open")
    assert found() == {200}
    door.say("stopped")
    assert found() == {503}


def test_each_key_has_its_share_of_the_places_and_all_keys_have_a_bound(door):
    flood = [sent(door.port) for _ in range(PLACES.for_a_key + 3)]
    waiting = still_waiting(flood)
    assert len(waiting) == PLACES.for_a_key
    assert statuses(set(flood) - set(waiting)) == [503] * 3
    others = [sent(door.port, f"Bearer {key}", header="Authorization") for key in KEYS[1:] for _ in range(100)]
    until(lambda: len(still_waiting(waiting + others)) == PLACES.for_all_keys, 5, every=0)
    waiting = still_waiting(waiting + others)
    door.say("open")
    assert set(statuses(waiting)) == {200}

    door.shut()
    assert still_waiting([sent(door.port)]), "the places are free again"


def test_strangers_and_wrong_keys_share_a_few_places_and_crowd_nobody_out(door):
    a_keys_hash = hashed(KEYS[0].encode())
    offered = [None, a_keys_hash, a_keys_hash[7:], *(f"sk-wrong-{number}" for number in range(PLACES.for_all_keys))]
    strangers = [sent(door.port, key) for key in offered]
    until(lambda: len(still_waiting(strangers)) == PLACES.for_strangers, 5, every=0)
    assert still_waiting([colleague := sent(door.port)])
    door.say("open")
    assert statuses([colleague]) == [200]


def test_one_keys_backlog_at_the_engine_keeps_nobody_from_the_door(door, engine):
    door.say("open")
    backlog = [socket.create_connection(("127.0.0.1", door.port)) for _ in range(2000)]
    assert statuses([sent(door.port, KEYS[1])]) == [200]
    for connection in backlog:
        connection.close()


def test_large_bodies_wait_with_their_clients_and_arrive_whole(door, haproxy):
    body, memory = bytes(range(256)) * (1 << 15), haproxy.memory()
    with ThreadPoolExecutor(4) as pool:
        options = {"data": body, "headers": {"x-api-key": KEYS[0]}, "timeout": 20}
        replies = [pool.submit(requests.post, f"{door.url}/v1/messages", **options) for _ in range(4)]
        time.sleep(0.5)
        assert not any(each.done() for each in replies) and haproxy.memory() - memory < len(body)
        door.say("open")
        assert {each.result().json()["id"] for each in replies} == {hashlib.sha256(body).hexdigest()}


@each_sdk
def test_a_client_that_is_still_sending_a_large_body_gets_the_503_too(door, sdk):
    door.load(spark_hold_seconds=0)
    long = {"messages": [{"role": "user", "content": "x" * (16 << 20)}]}
    with pytest.raises(sdk.InternalServerError, match="starting or restarting"):
        SDKS[sdk](door.url, max_retries=0).create(**HELLO | long)


def test_a_client_that_has_left_costs_the_engine_nothing(door, engine):
    leaving, staying = sent(door.port, KEYS[0]), sent(door.port, KEYS[1])
    assert len(still_waiting([leaving, staying])) == 2
    leaving.close()
    time.sleep(0.1)
    door.say("open")
    assert statuses([staying]) == [200]
    time.sleep(0.2)
    assert [each["x-api-key"] for each in engine.requests] == [KEYS[1]]


def test_a_connection_that_a_dead_engine_refuses_comes_round_again_and_waits(door, engine):
    door.say("open")
    engine.stop()
    assert requests.get(f"{door.url}/health", timeout=5).status_code == 503
    assert still_waiting([request := sent(door.port)])
    door.shut()
    engine.start()  # as an unproven release would
    time.sleep(1)
    assert still_waiting([request]) and not engine.requests
    door.say("open")
    assert statuses([request]) == [200]


def test_a_request_that_the_engine_dies_of_is_not_sent_again(door, engine):
    door.say("open")
    response = sent(door.port, path="/die").getresponse()
    assert (response.status, response.headers["retry-after"], len(engine.requests)) == (502, "5", 1)


def test_it_hides_little_of_a_reader_that_has_stopped(door, engine):
    """The guard drops such a reader only once the door accepts no more for it."""

    def has_stalled():
        before = engine.sent
        time.sleep(0.5)
        return engine.sent == before > 0

    door.say("open")
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", door.port))
        reader.sendall(b"POST /endless HTTP/1.1\r\nHost: door\r\nContent-Length: 0\r\n\r\n")
        until(has_stalled, 30, every=0)
    assert engine.sent < 256 << 10


def test_with_https_it_waits_alike_and_the_plain_port_is_for_the_host_alone(door, tmp_path_factory):
    authority, port = Authority(tmp_path_factory.mktemp("authority")), free_port()
    door.load(**authority.issue("127.0.0.1"), spark_tls_port=port, spark_bind="0.0.0.0")
    with ThreadPoolExecutor(1) as pool:
        secured = pool.submit(requests.post, f"https://127.0.0.1:{port}/v1/messages", b"{}", verify=authority.file)
        assert still_waiting([plain := sent(door.port)]) and not secured.done()
        door.say("open")
        assert secured.result().ok and statuses([plain]) == [200]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", door.port))
