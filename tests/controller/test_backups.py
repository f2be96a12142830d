"""The host's usage and backups, on a copy of a released host's files."""

import gzip
import json
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from host.answer_guard.usage import Tally, current_meter
from host.box import backups
from host.contract import paths, wire
from host.contract.backup import Backup, Restored
from host.contract.errors import Problem
from host.contract.keys import hashed
from host.contract.roster import Roster
from host.contract.servers import MAIN
from host.contract.usage import Counts, added
from host.records import history, keys, store, usage
from sparkwright import backup_file, remote
from sparkwright.cli import make_parser
from sparkwright.commands import backup as backup_command
from sparkwright.commands._times import day
from sparkwright.errors import BadInput
from sparkwright.remote import connections
from sparkwright.reports import usage_text
from tests.released.conftest import host  # noqa: F401

pytestmark = pytest.mark.usefixtures("host", "unprivileged")


@pytest.fixture
def unprivileged(host, monkeypatch):  # noqa: F811
    monkeypatch.setattr(shutil, "chown", lambda *_, **__: None)
    monkeypatch.setattr(store, "flush", lambda _: None)
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(MAIN.guard_notes))
    MAIN.guard_notes.mkdir(parents=True)
    paths.CHECKS_KEY.write_text("first installation")
    paths.OWNER_KEY.write_text("former\n")


def ask(tally, name="ann"):
    with tally.counting(name):
        current_meter.get().prompt_tokens = 7


def requests():
    return {name: counts.requests for name, counts in added(usage.report().days.values()).items()}


def test_usage_is_counted_once_through_restarts_and_outlasts_a_reboot_with_no_named_key():
    for start in range(2):
        tally = Tally()
        for _ in range(3):
            ask(tally)
            usage.collect()
        ask(tally, "bob")
        usage.collect(ended=MAIN)
        assert requests() == {"ann": 3 + 3 * start, "bob": 1 + start} and not any(MAIN.guard_notes.iterdir())
    shutil.rmtree(paths.RUN)  # a reboot
    assert requests() == {"ann": 6, "bob": 2}


def test_usage_stays_bounded(monkeypatch):
    monkeypatch.setattr(usage, "KEPT_DAYS", 2)
    usage.take_in({f"2026-01-0{day}": {"start": {"ann": Counts(1)}} for day in (2, 3, 4, 1)})
    assert list(usage.report().days) == ["2026-01-03", "2026-01-04"]
    assert list(usage.report(since="2026-01-04").days) == ["2026-01-04"]


@pytest.mark.parametrize("names", ["[", "null", '{"a": null}', '{"a": 1}', '{"a": {"requests": "many"}}'])
def test_a_damaged_file_of_counts_costs_only_its_own(names):
    ask(Tally())
    paths.USAGE.mkdir()
    (MAIN.guard_notes / "usage-2026-01-01-x.json").write_text(f'{{"format": 1, "names": {names}}}')
    (paths.USAGE / "2026-01-02.json").write_text(f'{{"format": 1, "starts": {{"x": {names}}}}}')
    usage.collect()
    assert requests() == {"ann": 1}


def test_a_restore_brings_back_what_a_wipe_took_and_keeps_what_is_newer(tmp_path):
    ask(Tally())
    former_key, former_run = keys.first(), history.latest(MAIN)
    backup_file.write(tmp_path / "backup", {"a": backups.make()})
    for folder in (MAIN.verifications, MAIN.guard_notes):
        shutil.rmtree(folder)
        folder.mkdir()
    for path in (paths.KEYS, paths.OWNER_KEY, paths.CHECKS_KEY):
        path.write_text(f"new-{path.name}\n")
    ask(Tally())

    backup = backup_file.read(tmp_path / "backup")["a"]
    assert backups.restore(backup, False) == Restored(2, len(backup.verifications), 1, 0)
    assert backups.restore(backup, False) == Restored(0, 0, 0, 0)
    assert paths.KEYS.read_text().split() == [former_key, "new-api-keys"] and keys.first(paths.OWNER_KEY) == "former"
    assert (requests(), history.latest(MAIN)) == ({"ann": 2}, former_run)


def test_a_restore_neither_lowers_a_count_nor_brings_back_a_revoked_key():
    ask(tally := Tally())
    backup = backups.make()
    ask(tally)
    usage.collect(ended=MAIN)
    paths.KEYS.write_text("rotated\n")
    assert backups.restore(backup, False) == Restored(0, 0, 0, 1)
    assert (requests(), paths.KEYS.read_text()) == ({"ann": 2}, "rotated\n")
    assert backups.restore(backup, True).keys == 1


@pytest.mark.parametrize("damage", [{"verifications": [{"at": "../x"}]}, {"usage": {"../x": {}}}, {"usage": None}])
def test_a_backup_with_a_damaged_record_changes_nothing(damage):
    with pytest.raises(Problem, match="nothing was changed"):
        backups.restore(replace(Backup(owner_keys=["other"]), **damage), False)
    assert keys.first(paths.OWNER_KEY) == "former"


def test_a_damaged_file_is_refused_and_no_file_is_written_over(tmp_path):
    path, first = tmp_path / "backup", {"a": backups.make()}
    backup_file.write(path, first)
    earlier = backup_file.write(path, {})
    assert wire.dump(replace(backup_file.read(earlier)["a"], at="")) == wire.dump(first["a"])
    whole = earlier.read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    wrong = [[], {"format": 1, "hosts": {"a": None}}, {"format": 1, "hosts": {"a": {"api_keys": [1]}}}]
    for content in (b"notes", whole[:-3], flipped, *(gzip.compress(json.dumps(each).encode()) for each in wrong)):
        path.write_bytes(content)
        for use in (backup_file.read, backup_file.replaceable):
            with pytest.raises(BadInput, match="is damaged, or is no backup"):
                use(path)


def keep_run(minute, **statuses):
    checks = [{"name": name, "status": status, "figures": {}} for name, status in statuses.items()]
    report = {"at": f"2026-01-01T00:0{minute}:00+00:00", "ran_on": {}, "checks": checks, "only": list(statuses)}
    history.keep(MAIN, report | {"passed": "fail" not in statuses.values()})
    return history.failing_checks(MAIN)


def wipe():
    for folder in (MAIN.verifications, paths.KEYS.parent):
        shutil.rmtree(folder)
        folder.mkdir()
    for path in (paths.KEYS, paths.OWNER_KEY, paths.CHECKS_KEY):
        path.write_text(f"new-{path.name}\n")


def test_a_key_that_is_deleted_after_a_restore_is_not_restored_again():
    backup = backups.make()
    wipe()
    assert backups.restore(backup, False).keys == 2
    paths.KEYS.write_text("rotated\n")
    assert backups.restore(backup, False).keys_left_out == 1 and paths.KEYS.read_text() == "rotated\n"


def test_a_restore_brings_back_the_revocations():
    keys.admit("ann", ann := hashed(b"ann's"))
    keys.revoke("ann")
    backup = backups.make()
    wipe()
    keys.set_named(older_checkout := Roster({"ann": ann}))
    assert backups.restore(backup, True).shut_out == ["ann"]
    keys.set_named(older_checkout)
    assert keys.named() == {}


def test_a_verification_that_failed_before_the_rebuild_raises_no_alert_after_it():
    keep_run(1, speed="fail")
    backup = replace(backups.make(), verifications=[each for each in history.newest_first(MAIN) if not each["passed"]])
    wipe()
    assert backups.restore(backup, False).verifications and history.failing_checks(MAIN) == []
    assert keep_run(2, tools="fail") == ["tools"]


def test_a_host_that_is_down_keeps_its_last_backup_and_its_age_is_told(tmp_path, monkeypatch, capsys):
    def on_each(_targets, work):  # tests/host/test_lab.py reaches real ones
        work(SimpleNamespace(name="up"))
        return 1

    (tmp_path / "hosts.yml").write_text("sparks: {hosts: {up: , down: , new: }}")
    then = (datetime.now(UTC) - timedelta(days=3)).isoformat(timespec="seconds")
    released = {"format": 1, "at": then, "hosts": {"up": {}, "down": {"api_keys": ["sk-down"]}}}
    (file := tmp_path / "lab.backup").write_bytes(gzip.compress(json.dumps(released).encode()))
    monkeypatch.setattr(backup_command._hosts, "on_each", on_each)
    monkeypatch.setattr(connections, "target_of", lambda _: SimpleNamespace(serves=True, groups=()))
    monkeypatch.setattr(remote, "supervisor", lambda _: SimpleNamespace(back_up=backups.make))
    arguments = make_parser(["backup"]).parse_args(["backup", str(file), "-i", str(tmp_path / "hosts.yml")])
    for _ in range(2):
        assert backup_command.run(arguments) == 1
        assert re.search(r"down: Not read .* 3 days ago.\nWrote .*, WITHOUT new\.", capsys.readouterr().out)
    assert backup_file.read(file)["down"] == Backup(api_keys=["sk-down"], at=then)


def test_no_number_of_backups_after_a_wipe_erases_the_one_from_before_it(tmp_path):
    (folder := tmp_path / "backups").mkdir()
    backup_file.write(folder / "lab", {"a": backups.make()})
    wipe()
    for _ in range(3):
        backup_file.write(folder / "lab", {"a": backups.make()})
    held = sorted(backup_file.read(file)["a"].owner_keys for file in folder.iterdir())
    assert held == [["former"], ["new-owner-key"], ["new-owner-key"]]


def test_a_check_fails_until_that_check_passes():
    shutil.rmtree(MAIN.verifications)
    assert keep_run(1, speed="fail") == keep_run(2, health="pass") == ["speed"] and keep_run(3, speed="pass") == []


def test_the_table_has_each_name_and_day_and_their_sums():
    counts = Counts(2, 1, 1500, 30, "2026-01-02T09:30:00+00:00")
    lines = usage_text.table({"2026-01-01": {"ann": counts}, "2026-01-02": {"bob": counts, "ann": counts}}).splitlines()
    assert [line.split()[:6] for line in lines[1:]] == [
        ["ann", "2026-01-01", "2", "1", "1,500", "30"],
        ["ann", "2026-01-02", "2", "1", "1,500", "30"],
        ["ann", "all", "4", "2", "3,000", "60"],
        ["bob", "2026-01-02", "2", "1", "1,500", "30"],
        ["(total)", "all", "6", "3", "4,500", "90"],
    ]
    assert lines[-1].endswith("2026-01-02 09:30")
    assert day("2026-01-02T01:00+02:00") == "2026-01-01" and day("Yesterday") == day("24h")
