"""Today's code reads, whole, the files that the released kit wrote, and prints each field that it printed."""

import asyncio
import json
import os
import shutil
import subprocess
from dataclasses import asdict

import pytest

from checks.baseline import Baseline
from checks.report import Report
from host.answer_guard import config as guard_config
from host.answer_guard.admitting.keys import KeyFile
from host.contract import paths, wire
from host.contract.manifest import id_of
from host.contract.replies import Status
from host.contract.servers import MAIN
from host.installer import environments
from host.records import history, keys, releases, state, weights
from host.server import engine
from host.supervisor import status
from host.system import systemd
from roles.preflight.findings import Finding
from sparkwright.bundle import manifest as bundle_manifest
from sparkwright.measure.ladder import run_file
from sparkwright.reports.bench_page import bench_page
from tests.released.stored import FIXTURES, assert_whole, broken_fields, known_part, stored
from tests.support.box import BIN

STATUS = stored("printed/status.json")["spark1"]
KEY = stored("printed/connect.json")["api_key"]
RETIRED = "kv_values_per_token"  # an estimate of the cache's size, which vLLM now gives
RELEASE = f"host/opt/sparkwright/releases/{STATUS['release']}"


def only(pattern):
    """The name of the one fixture that matches."""
    (path,) = FIXTURES.glob(pattern)
    return path.relative_to(FIXTURES)


def sparse_file(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)


def sparkwright(*arguments, cwd=None):
    done = subprocess.run([BIN / "sparkwright", *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_state_is_read_and_written_back_whole(host):
    written = stored("host/var/lib/sparkwright/state.json")
    assert_whole(asdict(state.load(MAIN)), written)
    with state.edit(MAIN):
        pass
    assert_whole(json.loads(MAIN.state.read_text()), written, but=())


def test_a_state_with_no_record_of_packages_is_verified_and_its_rollback_holds(host):
    written = stored("ccd378c/state-after-a-rollback.json")
    MAIN.state.write_text(json.dumps(written))
    loaded, (wanted, left) = state.load(MAIN), written["good"]
    assert_whole(asdict(loaded), written)
    assert loaded.rejected == [left]
    assert loaded.why_unverified(wanted, written["verdicts"][wanted]["machine"] | {"libc": "2.41"}) is None


def test_a_stored_event_gets_its_kind_from_its_words(host):
    texts = ["Killed the engine of a: only 2.0 GiB of memory was left, below the floor of 4.0 GiB.", "Another."]
    events = [{"at": "2026-12-01T00:00:00+00:00", "text": text} for text in texts]
    MAIN.state.write_text(json.dumps(stored("host/var/lib/sparkwright/state.json") | {"events": events}))
    assert [event.kind for event in state.load(MAIN).events] == ["out of memory", "other"]


def test_fields_of_a_later_kit_are_tolerated_in_the_state(host):
    written = stored("host/var/lib/sparkwright/state.json") | {"quota": 3}
    written["activations"][0]["reason"] = "new"
    MAIN.state.write_text(json.dumps(written))
    state.note(MAIN, "An event")
    assert state.load(MAIN).good == written["good"] and json.loads(MAIN.state.read_text())["quota"] == 3


def test_the_manifest_is_read_whole_and_keeps_its_id(host):
    written = stored(f"{RELEASE}/manifest.json")
    loaded = releases.load(MAIN, STATUS["release"])
    del written["memory"][RETIRED], written["checkpoint"][RETIRED]
    del written["memory"]["max_model_len"], written["memory"]["rules"]["kv_value_bytes"]  # that estimate's other terms
    assert_whole(asdict(loaded), written, but=("format", "bind", "port"))  # its arguments and its url say the same
    assert id_of((FIXTURES / RELEASE / "manifest.json").read_text()) == STATUS["release"]


def test_the_settings_of_a_release_are_read_whole(host):
    assert_whole(releases.describe(MAIN, STATUS["release"]).settings, stored(f"{RELEASE}/settings.json"))


def test_the_guards_configuration_is_read_whole(monkeypatch):
    monkeypatch.setenv("SPARKWRIGHT_GUARD_CONFIG", str(FIXTURES / RELEASE / "guard.json"))
    assert_whole(asdict(guard_config.load_config()), stored(f"{RELEASE}/guard.json"))


def test_the_key_is_found_and_admitted(host):
    assert keys.first() == KEY
    assert asyncio.run(KeyFile(paths.KEYS).admitted([KEY.encode()]))


@pytest.mark.parametrize("model", ["/srv/stand-in-not-qwen", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_a_recorded_checkpoint_is_not_hashed_or_fetched_again(host, model):
    record_file = weights.record_path(model, "main")
    record = json.loads(record_file.read_text())
    folder = host / "checkpoint"
    for name, (size, modified) in record["stamps"].items():
        sparse_file(folder / name, size)
        os.utime(folder / name, ns=(modified, modified))
    record["checkpoint"]["path"] = str(folder)
    record_file.write_text(json.dumps(record))
    assert_whole(asdict(weights.recorded(model, "main")), record["checkpoint"], but=[RETIRED])


def test_a_marked_environment_is_not_installed_again(host, monkeypatch):
    monkeypatch.setattr(environments, "_python_version", lambda: "3.13")  # the host's
    runtime = stored(f"{RELEASE}/manifest.json")["runtime"]
    assert environments.complete_lock(paths.RUNTIMES / runtime) == runtime
    assert environments.complete_lock(paths.TOOLS) == stored("host/opt/sparkwright/tools/sparkwright.json")["lock"]


@pytest.mark.parametrize("pattern", ["reports/*.json", "verifications/*/report.json"])
def test_a_report_is_read_whole_and_serves_as_a_baseline(pattern):
    written = stored(only(f"host/var/lib/sparkwright/{pattern}"))
    read = json.loads(Report.from_document(written).as_json())
    assert_whole(read, written, but=("at", "ran_on", "only", "compared_with", "changes"))  # the supervisor adds these
    assert Baseline.parse(json.dumps(written)).passed_names == [check["name"] for check in written["checks"]]


def test_the_verification_is_the_last_good_run(host):
    written = stored(only("host/var/lib/sparkwright/verifications/*/report.json"))
    assert_whole(history.last_good(MAIN, ["speed"]), written, but=())
    assert (history.folder(MAIN, written["at"]) / history.REPORT).exists()


@pytest.mark.parametrize("text", ["", "{}", '{"format": 1}', "[]", None], ids=repr)
def test_a_damaged_report_or_one_from_the_future_is_passed_over(host, text):
    written = stored(only("host/var/lib/sparkwright/verifications/*/report.json"))
    future = written | {"at": "2999-01-01T00:00:00.000+00:00"}
    history.folder(MAIN, future["at"]).mkdir()
    (history.folder(MAIN, future["at"]) / history.REPORT).write_text(json.dumps(future) if text is None else text)
    assert history.latest(MAIN).at == history.last_good(MAIN, ["speed"])["at"] == written["at"]


def test_the_bundles_manifest_is_read_whole(tmp_path):
    written = stored("bundle/manifest.json")
    shutil.copy(FIXTURES / "bundle/manifest.json", tmp_path)
    for name, entry in written["files"].items():
        sparse_file(tmp_path / name, entry["size"])
    assert_whole(bundle_manifest.read(tmp_path).model_dump(), written, but=())


def test_a_bench_run_makes_a_page_with_its_figures():
    written = stored("measured/bench.json")
    page = bench_page(written)
    for cell in written["runs"][0]["cells"]:
        assert f"{cell['total_tokens_per_second']:,.1f}" in page


def test_a_ladder_run_is_read_whole_and_gives_the_same_report(tmp_path):
    path = FIXTURES / "measured/ladder-runs/spark1.jsonl"
    header, *samples = map(json.loads, path.read_text("utf-8").splitlines())
    run = run_file.load(path)
    assert_whole(run.header.model_dump(), header, but=())
    assert known_part([sample.model_dump() for sample in run.samples], samples) == samples

    sparkwright("ladder", "--show", "ladder-runs/spark1.jsonl", "--json", tmp_path / "report.json", cwd=path.parents[1])
    assert_whole(json.loads((tmp_path / "report.json").read_text()), stored("measured/ladder.json"), but=())


def test_status_says_what_it_said(host, monkeypatch):
    MAIN.current.symlink_to(MAIN.releases / STATUS["release"])
    paths.RUN.mkdir(parents=True)
    MAIN.ready.touch()
    monkeypatch.setattr(releases, "intact", lambda *_: True)  # the fixtures leave out the release's code
    monkeypatch.setattr(systemd, "show", lambda *_: {"ActiveState": "active", "UnitFileState": "enabled"})
    monkeypatch.setattr(engine, "running", lambda _: engine.Running(STATUS["release"], "id", STATUS["release"]))
    monkeypatch.setattr(engine, "healthy", lambda _: True)
    monkeypatch.setattr(engine, "refuses", lambda *_: False)
    assert_whole(asdict(status.status(MAIN)), STATUS)


def test_the_status_that_an_older_supervisor_sends_is_read_whole():
    assert_whole(asdict(wire.parse(Status, STATUS)), STATUS)


def test_each_setting_is_still_accepted_and_printed(tmp_path):
    written = stored("printed/settings.json")["spark1"]
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "hosts.yml").write_text("sparks: {hosts: {spark1: }}")
    (tmp_path / "host_vars/spark1.yml").write_text(json.dumps(written))
    assert_whole(json.loads(sparkwright("settings", "--json", "-i", tmp_path))["spark1"], written)


def test_a_finding_of_the_doctor_has_its_fields():
    finding = asdict(Finding("ok", "memory", "There is enough."))
    assert broken_fields(stored("printed/doctor.json")["spark1"], [finding]) == []


def test_a_lost_or_retyped_field_is_noticed_and_a_new_one_is_not():
    then = {"url": "here", "port": 1, "runs": [{"at": "noon"}], "good": ["a"], "stopped": None}
    now = {"port": "1", "runs": [{"at": "one"}, {"when": "two"}], "good": [], "stopped": {}, "new": 1}
    assert broken_fields(then, now) == [
        ".url is gone",
        ".port was int and is str",
        ".runs[].at is gone",
        ".good is empty",
    ]
