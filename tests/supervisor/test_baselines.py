"""Which earlier runs `verify` compares with."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from checks.baseline import Baseline
from host.contract import paths, wire
from host.contract.servers import MAIN
from host.records import history


@pytest.fixture
def ran(tmp_path, monkeypatch):
    """Keeps a run whose checks all hold its `mark`."""
    monkeypatch.setattr(paths, "VAR", tmp_path)
    minutes = count()

    def ran(mark, only=(), **statuses):
        at = (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=next(minutes))).isoformat()
        statuses = dict.fromkeys(only or ["health", "speed", "vectors"], "pass") | statuses
        checks = [{"name": name, "status": status, "figures": {"mark": mark}} for name, status in statuses.items()]
        report = {"at": at, "model": "m", "ran_on": {}, "only": list(only), "checks": checks}
        history.keep(MAIN, report | {"passed": "fail" not in statuses.values()})

    return ran


def marks(*only):
    baseline = Baseline.parse(wire.dump(history.baseline(MAIN, list(only))))
    return {name: baseline.figures(name)["mark"] for name in baseline.checks}


@pytest.mark.parametrize("name", history.COMPARING)
def test_a_full_run_is_held_to_what_a_run_of_one_check_measured(ran, name):
    ran("alone", [name])
    assert marks() == marks("health", name) == {name: "alone"}
    assert history.baseline(MAIN, ["health"]) is None


def test_each_figure_comes_from_the_latest_good_run_that_measured_it(ran):
    ran("full")
    ran("alone", ["vectors"])
    ran("failed", ["vectors"], vectors="fail")
    assert marks() == {"health": "full", "speed": "full", "vectors": "alone"}
    ran("skipping", vectors="skip")
    assert marks("vectors") == {"health": "skipping", "speed": "skipping", "vectors": "alone"}


def test_the_runs_of_a_baseline_outlast_the_others(ran, monkeypatch):
    monkeypatch.setattr(history, "KEPT", 1)
    ran("full")
    ran("alone", ["vectors"])
    for _ in range(3):
        ran("later", ["health"])
    assert marks() == {"health": "full", "speed": "full", "vectors": "alone"}
    assert len(list(history.newest_first(MAIN))) == 3
