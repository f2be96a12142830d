"""What the controller makes of a host's status."""

from argparse import ArgumentParser
from dataclasses import replace
from types import SimpleNamespace

import pytest

from roles.verify import is_settled
from sparkwright import remote
from sparkwright.commands import _hosts, status
from sparkwright.remote import connections
from tests.decisions.test_alerting import SERVING
from tests.support.inventories import write

WELL = replace(SERVING, verdict=None, url="http://127.0.0.1:8000")


@pytest.mark.parametrize(
    "change",
    [
        {"verified": False},
        {"healthy": False},
        {"starts_at_boot": False},
        {"release": "b"},
        {"activating": "b"},
        {"door": "shut"},
        {"fallback_because": "The box went down."},
    ],
    ids=str,
)
def test_a_deploy_leaves_alone_only_a_host_that_serves_its_release_verified(change):
    built = SimpleNamespace(id=WELL.release)
    assert is_settled(WELL, built) and not is_settled(replace(WELL, **change), built)


@pytest.mark.parametrize(
    "change",
    [{}, {"verified": False}, {"healthy": False}, {"refuses_named_keys": True}]
    + [{problem: "It does not answer."} for problem in ("https_problem", "door_problem")],
    ids=str,
)
def test_status_exits_0_only_if_all_is_well(tmp_path, monkeypatch, change):
    supervisor = SimpleNamespace(status=lambda: replace(WELL, **change))
    monkeypatch.setattr(_hosts, "on_each", lambda targets, work: work(targets[0]) or 0)
    monkeypatch.setattr(connections, "target_of", lambda host: host)
    monkeypatch.setattr(remote, "supervisor", lambda host, server=None: supervisor)
    status.add_arguments(parser := ArgumentParser())
    inventory = write(tmp_path, {"hosts.yml": "sparks: {hosts: {a: }}"})
    assert status.run(parser.parse_args(["-i", str(inventory)])) == (1 if change else 0)
