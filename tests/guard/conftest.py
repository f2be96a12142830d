"""A start costs most of a minute, so most tests share one server for each version of vLLM, with every repair on."""

import json
import secrets
from dataclasses import replace
from pathlib import Path

import pytest

from host.contract import keys, paths, servers
from tests.guard import newest
from tests.guard.clients import make_moody_standin
from tests.guard.script import DRAFTS, SETTINGS
from tests.support.vllm import NEWEST, OLDEST, serve

NAME = 'Zoë "Z" {x}'
HERE = Path(__file__).parent
# Two full contexts, so that a crowd of requests makes the engine preempt some.
SMALL_CACHE = ("--num-gpu-blocks-override", "64")


def pytest_generate_tests(metafunc):
    if "server" in metafunc.fixturenames:
        metafunc.parametrize("server", [OLDEST, NEWEST], indirect=True, scope="package")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    """On the newest vLLM a step takes a tenth of a second, so only marked cases run there.

    Mark what vLLM's own sampler, parsers, routes or limits decide, since that could differ by version.
    """
    for item in [item for item in items if item.path.is_relative_to(HERE) and is_on_the_newest(item)]:
        if is_marked(item, "not_newest") or not (is_marked(item, "newest") or is_marked(item, "newest_in_faults")):
            items.remove(item)
            config.hook.pytest_deselected(items=[item])
        elif not is_marked(item, "newest"):
            item.add_marker(pytest.mark.faults)


def is_marked(item, name):
    """A mark's keywords narrow it to the cases with those parameters."""
    cases = [mark.kwargs for mark in item.iter_markers(name)]
    return any(all(item.callspec.params[key] == value for key, value in case.items()) for case in cases)


def is_on_the_newest(item):
    return hasattr(item, "callspec") and item.callspec.params.get("server") == NEWEST


@pytest.fixture(scope="package")
def moody(tmp_path_factory):
    return make_moody_standin(tmp_path_factory.mktemp("moody"))


@pytest.fixture(scope="package")
def server(request, moody, tmp_path_factory):
    if request.param == OLDEST:
        started = serve(moody, *SMALL_CACHE, settings=SETTINGS | DRAFTS)
    else:
        started = serve(moody, *newest.FLAGS, settings=newest.settings(moody, tmp_path_factory.mktemp("drafter")))
    with started as running:
        yield running


@pytest.fixture
def person(server, monkeypatch, tmp_path):
    """The server as a person with a new name and key sees it. The supervisor's own reader gives the counts."""
    monkeypatch.setattr(servers.Server, "guard_notes", server.notes)
    monkeypatch.setattr(paths, "USAGE", tmp_path / "kept")
    monkeypatch.setattr(paths, "UNSAVED_USAGE", tmp_path / "unsaved")
    person = replace(server, key=secrets.token_hex())
    person.name, person.file = f"{NAME} {tmp_path.name}", server.keys_file.with_name(keys.NAMED_FILE)
    person.file.write_text(json.dumps({"format": 1, "keys": {person.name: keys.hashed(person.key.encode())}}))
    yield person
    person.file.unlink()
