"""Today's `bench`, `ladder` and `tune` read, whole, the files that commit ccd378c wrote."""

import shutil
from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from sparkwright import inventory
from sparkwright.measure import workloads
from sparkwright.measure.bench import grid
from tests.measure.conftest import command  # noqa: F401
from tests.released.stored import FIXTURES, known_part, stored

MEASURED = FIXTURES / "ccd378c/measured"


def written(name):
    return stored(MEASURED / name)


def printed(name):
    return (MEASURED / name).read_text("utf-8")


@pytest.fixture
def run(command, tmp_path):  # noqa: F811
    """Runs a command in a copy of the files."""
    shutil.copytree(MEASURED, tmp_path, dirs_exist_ok=True)
    return command


def test_two_bench_runs_give_the_comparison_that_they_gave(run):
    result = run("bench", "--compare", "bench-before.json", "bench-after.json")
    assert known_part(result.report, written("bench-after.json")) == written("bench-after.json")
    assert (result.status, result.out) == (0, printed("bench-after.txt"))


def test_a_grid_is_read_whole(run):
    result = run("bench", "--compare", "bench-grid.json", "bench-grid.json")
    assert known_part(result.report, written("bench-grid.json")) == written("bench-grid.json")


def test_new_runs_are_known_to_have_the_load_of_the_saved_ones():
    assert written("bench-grid.json")["runs"][0]["tool"] == grid.MADE_UP
    saved = [each["workload"] for each in written("bench-before.json")["runs"]]
    assert saved == [workloads.load(name).identity for name in ("code", str(MEASURED / "notes.jsonl"))]


def test_a_grid_from_vllms_benchmark_compares_only_with_its_like(run):
    by_vllm = FIXTURES / "measured/bench.json"
    assert len(run("bench", "--compare", by_vllm, by_vllm).report["comparisons"][0]["cells"]) == 2
    result = run("bench", "--compare", by_vllm, "bench-grid.json")
    assert result.status == 2 and "An earlier kit measured one side with other prompts" in result.err


def test_two_ladder_runs_give_the_report_that_they_gave(run):
    result = run("ladder", "--compare", "ladder-runs/spark1-raw.jsonl", "ladder-runs/spark1.jsonl")
    assert known_part(result.report, written("ladder.json")) == written("ladder.json")
    assert (result.status, result.out) == (0, printed("ladder.txt"))


@pytest.fixture
def no_host(monkeypatch):
    """A search whose trials are all in the journal needs only the incumbent's id from the host."""
    replaced = {
        "remote.connections.connected": nullcontext,
        "remote.supervisor": lambda _, server=None: Mock(status=lambda: Mock(activations=[], activating=None)),
        "deploying.lease.held": nullcontext,
        "tune.staging.incumbent": lambda *_: written("tune.json")["incumbent"],
        "tune.staging.downloads": lambda *_: [],
        "tune.session._ensure_incumbent_serves": lambda *_: None,
        "tune.trial_runner.TrialRunner._try": lambda *_: pytest.fail("a trial was made again"),
        "tune.results.now": lambda: written("tune.json")["at"],
    }
    for name, value in replaced.items():
        monkeypatch.setattr(f"sparkwright.{name}", value)
    monkeypatch.setattr("os.execv", lambda *_: None)


def test_tune_resumes_from_its_journal_and_gives_the_same_results_and_recipe(run, no_host, tmp_path):
    shutil.copytree(MEASURED / "tuning", tmp_path / "inventory/.tuning")
    result = run("tune", "--workload", "notes.jsonl", "--candidates", "candidates.yml", "--streams", 8, "--apply")
    assert (result.status, result.out) == (0, printed("tune.txt"))
    assert known_part(result.report, written("tune.json")) == written("tune.json")
    for name in ("recipes/tuned-spark1-notes.yml", "host_vars/spark1.yml"):
        assert (tmp_path / "inventory" / name).read_text("utf-8") == printed(f"tuned-inventory/{name}")
    assert [path.name for path in (tmp_path / "inventory/.tuning").iterdir()] == [".gitignore"]


def test_the_tuned_inventory_gives_the_winners_settings():
    (target,) = inventory.load(MEASURED / "tuned-inventory")
    changes = written("tune.json")["winner"]["changes"]
    assert changes and known_part(target.settings.public(), changes) == changes
