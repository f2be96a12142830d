"""A host's stored files are damaged, or its disk refuses writes."""

import errno
import json
import os
from pathlib import Path

import pytest

from host.box import pruning
from host.contract import paths
from host.contract.errors import Problem
from host.contract.servers import MAIN
from host.contract.state import Start
from host.records import releases, state, store, weights
from host.server import engine
from host.system import machine

DAMAGE = [
    b"",
    b'{"format": 1, "good": ["',
    b"\0" * 900,
    b"\xff",
    b"{}",
    b"[]",
    b'{"format": 1, "activations": [1]}',
    None,
]


def damage(path, content):
    path.unlink() if content is None else path.write_bytes(content)


@pytest.fixture
def stored_twice(host, monkeypatch):
    monkeypatch.setattr(engine, "running", lambda server: None)
    state.mend(MAIN)
    return state.load(MAIN)


@pytest.fixture
def fill_disk(monkeypatch):
    real = os.fsync

    def fsync(descriptor):
        file = Path(f"/proc/self/fd/{descriptor}").readlink()
        if paths.VAR in file.parents and file.suffix == ".new":
            raise OSError(errno.ENOSPC, "No space left on device")

    return lambda full: monkeypatch.setattr(os, "fsync", fsync if full else real)


@pytest.mark.parametrize("content", DAMAGE)
def test_a_damaged_state_is_restored_from_its_copy(stored_twice, content):
    damage(MAIN.state, content)
    assert state.load(MAIN).activations == stored_twice.activations
    state.mend(MAIN)
    restored = json.loads(MAIN.state.read_text())
    assert restored["good"] == stored_twice.good and "its copy took its place" in restored["events"][-1]["text"]


def test_a_state_of_a_later_format_is_not_taken_for_damage(stored_twice):
    MAIN.state.write_text('{"format": 2}')
    with pytest.raises(Problem, match="Upgrade the kit"):
        state.note(MAIN, "An event")
    assert MAIN.state.read_text() == '{"format": 2}'


def test_with_the_copy_lost_too_the_reports_give_the_good_releases_and_no_other_is_pruned(stored_twice):
    (MAIN.releases / ("0" * 12)).mkdir()
    damage(MAIN.state, b"")
    damage(MAIN.state_copy, None)
    assert state.load(MAIN).good[0] == stored_twice.good[0]
    assert [path for path in pruning.unneeded(keep=2) if path.parent == MAIN.releases] == []


@pytest.mark.parametrize("content", DAMAGE)
def test_a_damaged_manifest_is_named_and_costs_no_runtime(stored_twice, content):
    for manifest in MAIN.releases.glob("*/manifest.json"):
        damage(manifest, content)
    with pytest.raises(Problem, match="Deploy again to restore it"):
        releases.load(MAIN, stored_twice.good[0])
    assert pruning.unneeded(keep=3) == []


@pytest.mark.parametrize("content", DAMAGE)
def test_a_damaged_checkpoint_record_counts_as_none(host, content):
    damage(weights.record_path("/srv/stand-in-not-qwen", "main"), content)
    assert weights.recorded("/srv/stand-in-not-qwen", "main") is None


def test_a_full_disk_loses_no_edit(stored_twice, fill_disk):
    fill_disk(True)
    state.note(MAIN, "An event")
    assert "An event" not in MAIN.state_copy.read_text() and "disk is full" in state.load(MAIN).events[-1].text
    fill_disk(False)
    state.mend(MAIN)
    assert "An event" in MAIN.state_copy.read_text() and not MAIN.unsaved_state.exists()


def test_a_rollback_on_a_full_disk_outlasts_a_reboot(stored_twice, fill_disk):
    with state.edit(MAIN) as edited:
        edited.make_last_good("later")
    fill_disk(True)
    with state.edit(MAIN) as edited:
        edited.make_last_good(stored_twice.good[0])
        edited.note("noon", "More than a block of text. " * 500)
    MAIN.unsaved_state.unlink()  # by the reboot
    assert state.load(MAIN).may_start == stored_twice.good


@pytest.mark.parametrize("survived", [True, False])
def test_a_start_whose_end_a_full_disk_did_not_record_is_not_blamed(stored_twice, fill_disk, monkeypatch, survived):
    with state.edit(MAIN) as edited:
        edited.starting = Start(stored_twice.good[0], machine.boot_id())
    fill_disk(True)
    monkeypatch.setattr(store, "overwrite", lambda *_: None)  # as on a disk that takes no write at all
    if survived:
        with state.edit(MAIN) as edited:
            edited.starting = None
        MAIN.unsaved_state.unlink()  # by the reboot
    monkeypatch.setattr(machine, "boot_id", lambda: "the next boot")
    assert state.load(MAIN).blocked == ([] if survived else stored_twice.good[:1])


def test_a_failed_write_leaves_no_draft(stored_twice, fill_disk):
    before = sorted(paths.VAR.iterdir())
    fill_disk(True)
    with pytest.raises(OSError, match="No space"):
        store.write(paths.LINK, {})
    assert sorted(paths.VAR.iterdir()) == before
