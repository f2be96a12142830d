"""The guard, the metrics and the router, as far as they can be asked with no engine."""

import asyncio
import re
import shutil
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from host.answer_guard import AnswerGuard, config
from host.answer_guard.admitting.entrance import Entrance
from host.answer_guard.admitting.keys import Caller
from host.box.metrics import serving
from host.contract import keys as key_file
from host.contract import paths
from host.contract.servers import MAIN
from host.records import keys, store
from roles import metrics
from roles.door import configuration
from roles.router import haproxy, tls
from sparkwright import inventory
from sparkwright.release import serve
from tests.support.inventories import write

HOSTS = """
sparks: {hosts: {a: {spark_bind: 0.0.0.0, spark_metrics_port: 9840}}}
routers: {hosts: {front: }}
"""


@pytest.fixture
def targets(tmp_path):
    return inventory.load(write(tmp_path / "inventory", {"hosts.yml": HOSTS}))


@pytest.fixture
def ann(tmp_path, monkeypatch):
    for name, path in list(vars(paths).items()):
        if isinstance(path, Path):
            monkeypatch.setattr(paths, name, tmp_path / path.relative_to("/"))
    monkeypatch.setattr(shutil, "chown", lambda *_, **__: None)
    paths.RUN.mkdir(parents=True)
    keys.admit("ann", key_file.hashed(b"sk-ann"))
    paths.KEYS.write_text("sk-other\n")
    return "sk-ann"


@pytest.fixture
def ask_the_guard(ann, targets, tmp_path, monkeypatch):
    """Returns the status of a GET. What the guard lets through gets 200."""
    store.write(tmp_path / "guard.json", serve.guard_config(targets[0].settings))
    monkeypatch.setenv("SPARKWRIGHT_GUARD_CONFIG", str(tmp_path / "guard.json"))
    guard, sent = AnswerGuard(None), []

    async def nothing(*_):
        pass

    async def let_in(*_):
        sent.append({"status": 200})

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        sent.append(message)

    guard._attach, guard._app, guard._serve = nothing, let_in, let_in
    guard._directions = SimpleNamespace(lists_all=lambda scope: False)
    asyncio.run(guard({"type": "lifespan", "app": None}, receive, send))

    def ask(path, key=None):
        sent.clear()
        headers = [(b"x-api-key", key.encode())] if key else []
        asyncio.run(guard({"type": "http", "method": "GET", "path": path, "headers": headers}, receive, send))
        return sent[0]["status"]

    return ask


@pytest.mark.parametrize("path", ["/v1/models", "/metrics"])
def test_the_guard_admits_only_a_key_that_is_not_revoked(ask_the_guard, ann, path):
    assert [ask_the_guard(path, key) for key in (None, "sk-wrong", ann)] == [401, 401, 200]
    assert keys.revoke(name="ann")
    assert [ask_the_guard(path, key) for key in (ann, "sk-other")] == [401, 200]


def test_people_get_the_offered_budgets_and_the_checks_get_the_new_ones(ann, targets, tmp_path, monkeypatch):
    for variable, budget in [(config.VARIABLE, 7), (config.OFFERED_VARIABLE, 9)]:
        budgets = dict.fromkeys(config.EFFORTS, budget)
        store.write(tmp_path / variable, serve.guard_config(targets[0].settings) | {"budgets": budgets})
        monkeypatch.setenv(variable, str(tmp_path / variable))
    entrance = Entrance(config.load_config())
    found = [entrance.config_for(Caller(b"", name)).budgets for name in (key_file.CHECKS, "ann")]
    assert [set(budgets.values()) for budgets in found] == [{7}, {9}]


def test_the_router_asks_a_route_that_fails_until_the_supervisor_admits_it(ask_the_guard, ann, targets, monkeypatch):
    monkeypatch.setattr(haproxy, "keys", lambda router: [ann])
    monkeypatch.setattr(tls, "servers_files", lambda router, target: {})
    path, key = re.search(
        r'http-check send .* uri (\S+) .*"Bearer (.*)"', haproxy.part(None, targets[1]).files[configuration.ROUTER]
    ).groups()
    assert ask_the_guard(path, key) == 503
    MAIN.ready.touch()
    assert ask_the_guard(path, key) == 200


def test_the_hosts_metrics_need_a_key(ann, targets):
    exporting = replace(metrics.wanted(targets[0]), bind="127.0.0.1", port=0)
    with serving._Server(exporting) as server, requests.Session() as session:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        session.trust_env, url = False, f"http://127.0.0.1:{server.socket.getsockname()[1]}/metrics"
        statuses = [session.get(url, headers={"Authorization": f"Bearer {key}"}).status_code for key in ("", "x", ann)]
        server.shutdown()
    assert statuses == [401, 401, 200]
