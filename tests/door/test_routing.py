"""The door as a router."""

import pytest
import requests

from host.contract.keys import hashed
from host.contract.servers import MAIN
from roles.door import configuration
from tests.door.clients import KEYS, reply, sent, statuses, still_waiting
from tests.door.scripted import Scripted
from tests.support.box import until
from tests.support.vllm import free_port

pytestmark = pytest.mark.slow


class Router:
    def __init__(self, haproxy, targets):
        self._haproxy, self._targets, self.port = haproxy, targets, free_port()

    def load(self, *ports, is_a_server=False, **settings):
        """Its servers are at these ports."""
        where = {"spark_bind": "0.0.0.0", "spark_address": "127.0.0.1", "spark_router_port": self.port}
        sparks = {f"spark{port}": where | {"spark_port": port} for port in ports}
        name = next(iter(sparks)) if is_a_server else "front"
        target = self._targets(sparks=sparks, routers={name: where | settings})[name]
        servers = {"backends": target.backends, "key": "sk-router", "known_by": {}}
        router = configuration.of_router(target, [hashed(key.encode()) for key in KEYS], **servers)
        self._haproxy.load(configuration.of_servers(target, hop=""), router)

    def becomes(self, status):
        url = f"http://127.0.0.1:{self.port}/health"
        until(lambda: requests.get(url, timeout=5).status_code == status, 10, every=0.05)


@pytest.fixture
def router(haproxy, targets):
    return Router(haproxy, targets)


@pytest.fixture
def other():
    scripted = Scripted()
    scripted.start()
    yield scripted
    scripted.stop()


def test_it_holds_requests_while_it_has_no_server(router, engine, other):
    engine.is_ready = other.is_ready = False
    router.load(engine.port, other.port)
    router.becomes(503)
    strangers = [sent(router.port, f"sk-wrong-{number}") for number in range(50)]
    assert len(still_waiting(strangers)) == configuration.Places().for_strangers
    assert still_waiting([request := sent(router.port)])
    other.is_ready = True
    assert reply(request)[1]["port"] == other.port and not engine.requests


def test_after_the_hold_it_says_to_try_again(router, engine):
    engine.is_ready = False
    router.load(engine.port, spark_hold_seconds=0)
    router.becomes(503)
    response = sent(router.port).getresponse()
    assert (response.status, response.headers["retry-after"]) == (503, "5")


def test_a_server_that_refuses_the_connection_costs_no_request(router, engine, other):
    router.load(engine.port, other.port)
    router.becomes(200)
    engine.stop()
    assert statuses([sent(router.port) for _ in range(6)]) == [200] * 6


def test_a_request_that_waits_through_a_reload_finds_the_server_at_its_new_address(router, engine, other):
    engine.stop()
    router.load(engine.port)
    router.becomes(503)
    assert still_waiting([request := sent(router.port)])
    router.load(other.port)
    assert reply(request)[1]["port"] == other.port


def test_a_connection_that_is_kept_through_a_reload_is_still_served(router, engine):
    router.load(engine.port)
    kept = sent(router.port)
    assert statuses([kept]) == [200]
    router.load(engine.port)
    assert still_waiting([kept])
    kept.request("POST", "/v1/messages", b"{}")
    assert statuses([kept]) == [200]


def test_one_host_is_both_router_and_server(router, haproxy, engine):
    router.load(free_port(), is_a_server=True)
    router.becomes(503)
    assert still_waiting([request := sent(router.port)])
    haproxy.write(MAIN.door, "open")
    assert reply(request)[1]["port"] == engine.port
