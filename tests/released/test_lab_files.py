"""Today's code reads, whole, the files of a lab's host as commit ccd378c left them."""

import asyncio
import gzip
import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from host.answer_guard import config as guard_config
from host.answer_guard.admitting.keys import KeyFile
from host.box.alerts import outbox
from host.contract import paths, wire
from host.contract.alerts import Alerting
from host.contract.decisions.opening import may_answer
from host.contract.door import Door, Https
from host.contract.keys import CHECKS, OWNER, ROUTER, UNNAMED
from host.contract.manifest import id_of
from host.contract.metrics import Exporting
from host.contract.replies import Status
from host.contract.servers import MAIN
from host.records import history, keys, releases, state, store, usage
from host.server import engine, knocking
from host.supervisor import status
from host.system import network, systemd
from roles import door, router
from sparkwright import backup_file
from sparkwright.settings import people
from tests.released.stored import FIXTURES, assert_whole, stored, with_paths_on

LAB = FIXTURES / "ccd378c"
STATUS = stored(LAB / "printed/status.json")["spark1"]
RELEASE = LAB / "host/opt/sparkwright/releases" / STATUS["release"]


@pytest.fixture
def lab(tmp_path, monkeypatch):
    return with_paths_on(shutil.copytree(LAB / "host", tmp_path / "host"), monkeypatch, STATUS)


def test_the_state_is_read_and_written_back_whole_and_its_release_may_answer_at_once(lab):
    written = json.loads(MAIN.state.read_text())
    with state.edit(MAIN) as loaded:
        assert_whole(asdict(loaded), written)
    assert_whole(json.loads(MAIN.state.read_text()), written, but=())
    assert may_answer(loaded, STATUS["release"], STATUS["verdict"]["machine"] | {"libc": "2.41"})


def test_the_release_is_read_whole_and_moves_behind_the_door_once_there_is_one(lab, monkeypatch):
    written = stored(RELEASE / "manifest.json")
    assert id_of((RELEASE / "manifest.json").read_text()) == STATUS["release"]
    assert_whole(asdict(releases.load(MAIN, STATUS["release"])), written, but=("format", "bind", "port"))
    assert_whole(releases.describe(MAIN, STATUS["release"]).settings, stored(RELEASE / "settings.json"))
    monkeypatch.setenv(guard_config.VARIABLE, str(RELEASE / "guard.json"))
    assert_whole(asdict(guard_config.load_config()), stored(RELEASE / "guard.json"))

    store.write_text(paths.DOOR_SETTINGS, "{}", 0o600)
    moved = releases.load(MAIN, STATUS["release"])
    assert (moved.url, moved.arguments) == (MAIN.url, [*written["arguments"], *MAIN.listening_arguments])


def test_each_key_is_admitted_under_its_name(lab):
    callers = [asyncio.run(KeyFile(paths.KEYS).admitted([b"sk-" + b"%d" % digit * 48])) for digit in range(5)]
    assert [caller.name for caller in callers] == [UNNAMED, OWNER, CHECKS, ROUTER, "ann"]
    assert keys.named() == people.read(LAB) == json.loads(paths.NAMED_KEYS.read_text())["keys"]


def test_the_settings_of_alerts_and_metrics_and_the_open_incidents_are_read_whole(lab, monkeypatch):
    for path, kind in (paths.ALERTS_SETTINGS, Alerting), (paths.METRICS_SETTINGS, Exporting):
        assert_whole(asdict(store.read(path, kind)), json.loads(path.read_text()))
    monkeypatch.setattr(outbox, "PLACES", [paths.ALERTS_STATE])
    assert_whole(asdict(outbox.load()), json.loads(paths.ALERTS_STATE.read_text()))


@pytest.mark.parametrize("lost", ["var/lib/sparkwright/usage", "run/sparkwright-guard"])
def test_the_usage_on_the_disk_and_the_running_guards_each_give_the_counts(lab, lost):
    shutil.rmtree(lab / lost)
    ((day, names),) = usage.report().days.items()
    printed = {name: counts["days"][day] for name, counts in stored(LAB / "printed/usage.json")["spark1"].items()}
    assert {name: asdict(counts) for name, counts in names.items()} == printed


def test_the_backup_is_read_whole():
    written = json.loads(gzip.decompress((LAB / "backup").read_bytes()))["hosts"]["spark1"]
    assert_whole(asdict(backup_file.read(LAB / "backup")["spark1"]), written)


@pytest.fixture
def serving(lab, monkeypatch):
    MAIN.current.symlink_to(MAIN.releases / STATUS["release"])
    monkeypatch.setattr(releases, "intact", lambda *_: True)  # the fixtures leave out the release's code
    monkeypatch.setattr(systemd, "show", lambda *_: {"ActiveState": "active", "UnitFileState": "enabled"})
    monkeypatch.setattr(engine, "healthy", lambda _: True)
    monkeypatch.setattr(engine, "refuses", lambda *_: False)
    monkeypatch.setattr(network, "own_address", lambda: "192.0.2.7")


@pytest.mark.parametrize("problem", [None, "Nothing speaks HTTPS on port 8443."])
def test_after_a_refused_upgrade_status_has_the_address_at_which_it_still_answers(serving, monkeypatch, problem):
    https = Https("", "0.0.0.0", 8443, STATUS["network_url"])
    store.write(paths.DOOR_SETTINGS, Door("127.0.0.1", 9000, 0, https))  # placed, and waiting for the next start
    monkeypatch.setattr(knocking, "https_problem", lambda _: problem)
    assert status.status(MAIN).network_url == ("http://192.0.2.7:8000" if problem else STATUS["network_url"])


def test_status_says_what_it_said_until_the_engine_is_restarted(serving):
    assert_whole(asdict(status.status(MAIN)), STATUS, but=["network_url"])  # which only the door's settings give
    assert_whole(asdict(wire.parse(Status, STATUS)), STATUS)
    assert history.last_good(MAIN, ["health"])["at"] == STATUS["last_verification"]["at"]


def test_each_file_of_its_two_haproxies_is_kept_in_use_or_removed():
    found = {Path("/", path.relative_to(LAB / "host")) for path in LAB.glob("host/etc/**/*") if path.is_file()}
    of_haproxy = {path for path in found if re.search("https|router", str(path))}
    in_use = {paths.HOP_PEM, paths.HTTPS_ONLY, paths.ROUTER_KEYS}
    left = of_haproxy - in_use - {*door.FORMER_HTTPS, *door.FORMER_ROUTER}
    assert {path.parent for path in left} == {paths.ROUTER_TLS} <= set(router.FILES)
