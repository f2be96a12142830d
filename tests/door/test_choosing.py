"""How the door, and a router, choose among several servers."""

import http.client
import json
import re

import pytest
import requests
import yaml

from host.contract import paths
from host.contract.keys import hashed
from host.contract.servers import MAIN, Server
from host.contract.tasks import SHARED_HEADER
from roles.door import configuration, pools
from sparkwright.ports import free_port
from tests.door.clients import KEYS, reply, sent, still_waiting
from tests.door.scripted import Scripted
from tests.support.box import until

pytestmark = pytest.mark.slow

ODD_NAME = 'Zoë "2" #{} $HOME %[src]'
RECIPES = {
    "small.v2": {"spark_task": "embed", "spark_model": "me/embedder"},
    "rerank": {"spark_task": "rerank", "spark_model": "me/reranker"},
    "second": {"spark_model": "me/second", "spark_served_model_name": ODD_NAME},
}
CHAT = "/v1/chat/completions"


@pytest.fixture
def engines(engine, tmp_path):
    (tmp_path / "recipes").mkdir()
    further = {name: Scripted() for name in RECIPES}
    for name, scripted in further.items():
        (tmp_path / f"recipes/{name}.yml").write_text(yaml.safe_dump(RECIPES[name], allow_unicode=True), "utf-8")
        scripted.start()
    yield {"main": engine, **further}
    for scripted in further.values():
        scripted.stop()


class Box:
    def __init__(self, haproxy, targets, engines):
        self.haproxy, self._targets, self.engines, self.port = haproxy, targets, engines, free_port()
        haproxy.write(paths.DOOR_KEYS, f"{hashed(KEYS[0].encode())}\n")

    def serve(self, *further):
        target = self._targets(sparks={"one": {"spark_port": self.port, "spark_also_serve": further}})["one"]
        part = configuration.of_servers(target, hop="")
        for server in target.servers:
            self.haproxy.write(server.door, "open")
            at, text = server.url.removeprefix("http://"), part.files[configuration.SERVERS]
            part.files[configuration.SERVERS] = text.replace(at, f"127.0.0.1:{self.engines[server.name].port}")
        self.haproxy.load(part)

    def reached(self, path, body=None, **headers):
        """The server, the path that it saw, and whether it was told that the address is shared."""
        url = f"http://127.0.0.1:{self.port}{path}"
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body, ensure_ascii=False).encode())
        answer = requests.request(method, url, data=data, headers=headers, timeout=9).json()
        (name,) = (name for name, scripted in self.engines.items() if scripted.port == answer["port"])
        return name, answer["path"], SHARED_HEADER in answer["headers"]


@pytest.fixture
def box(haproxy, targets, engines):
    return Box(haproxy, targets, engines)


def after(characters, model):
    return {"messages": [{"role": "user", "content": "a" * characters, "model": "me/embedder"}], "model": model}


def test_one_server_gets_everything_and_has_its_name_too(box):
    box.serve()
    assert box.reached("/v1/embeddings", {}) == ("main", "/v1/embeddings", False)
    assert box.reached("/main/v1/models?a=b") == ("main", "/v1/models?a=b", False)


def test_a_route_with_one_server_needs_no_buffer_and_a_name_always_wins(box):
    box.serve("small.v2", "rerank")
    assert "bufsize" not in box.haproxy.path(paths.DOOR / "0-common.cfg").read_text()
    for path, name in {CHAT: "main", "/v1/embeddings": "small.v2", "/v2/rerank": "rerank", "/rerank": "rerank"}.items():
        assert box.reached(path, after(3 << 20, "any")) == (name, path, True)
    assert box.reached("/tokenize", {"model": "me/reranker"})[0] == "rerank"
    assert box.reached("/tokenize", {})[0] == box.reached("/smallxv2/v1/models")[0] == "main"
    spoofed = {SHARED_HEADER: "1"}
    assert box.reached(f"/small.v2{CHAT}?a=b", {"model": "me/reranker"}, **spoofed) == (
        "small.v2",
        f"{CHAT}?a=b",
        False,
    )
    assert box.reached("/rerank/rerank", {}) == ("rerank", "/rerank", False)


def test_two_chat_models_are_told_apart_wherever_the_name_stands(box):
    box.serve("second", "small.v2")
    for characters in (0, 1 << 20, pools.LARGE_BUFFER_BYTES - 9000):
        assert box.reached(CHAT, after(characters, ODD_NAME))[0] == "second"
    assert box.reached("/v1/messages", {"model": ODD_NAME, "system": "a" * (5 << 20)})[0] == "second"
    for body in ({}, {"model": "nobody"}, {"model": 5}, [], after(3 << 20, ODD_NAME)):  # the guard sees to these
        assert box.reached(CHAT, body) == ("main", CHAT, True)

    in_chunks = http.client.HTTPConnection("127.0.0.1", box.port, timeout=9)
    in_chunks.request(
        "POST", CHAT, iter([b'{"n": 1, ', f'"model": {json.dumps(ODD_NAME, ensure_ascii=False)}}}'.encode()])
    )
    assert reply(in_chunks)[1]["port"] == box.engines["second"].port


def test_a_shut_door_holds_only_its_own_servers_requests(box):
    box.serve("second", "small.v2")
    box.haproxy.path(MAIN.door).unlink()
    box.haproxy.write(Server("small.v2").door, "stopped")
    waiting = sent(box.port)
    assert box.reached("/v1/models") == ("second", "/v1/models", True)
    assert box.reached(CHAT, after(3 << 20, ODD_NAME))[0] == box.reached(CHAT, after(9, ODD_NAME))[0] == "second"
    assert "has stopped" in reply(sent(box.port, path="/v1/embeddings"))[1]["error"]["message"]
    assert still_waiting([waiting])
    box.haproxy.write(MAIN.door, "open")
    assert reply(waiting)[1]["port"] == box.engines["main"].port


def test_a_router_sends_each_request_to_a_host_where_its_server_is_ready(box, targets, engines):
    with_all, with_chat = engines["small.v2"], engines["main"]  # here they stand for two hosts' doors
    where = {"spark_bind": "0.0.0.0", "spark_address": "127.0.0.1", "spark_router_port": box.port}
    sparks = {"a": where | {"spark_port": with_chat.port}}
    sparks["b"] = where | {"spark_port": with_all.port, "spark_also_serve": ["small.v2", "second"]}
    target = targets(sparks=sparks, routers={"front": where})["front"]
    with_all.is_ready = False  # its main server alone
    part = configuration.of_router(target, [hashed(KEYS[0].encode())], backends=target.backends, key="k", known_by={})
    assert re.findall(r"uri (\S+)", part.files[configuration.ROUTER]) == ["/ready", "/small.v2/ready", "/second/ready"]
    box.haproxy.load(part)
    until(lambda: "router-sparks/spark2 is DOWN" in box.haproxy.log.read_text(), 10)
    for _ in range(3):
        assert box.reached(CHAT, {})[0] == "main"
        assert box.reached("/v1/embeddings", {})[0] == box.reached(CHAT, after(1 << 20, ODD_NAME))[0] == "small.v2"
        assert box.reached("/second/v1/models") == ("small.v2", "/second/v1/models", False)
