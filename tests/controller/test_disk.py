"""What `disk` lists and frees, and what `plan` would prune, in a temporary folder."""

import shutil
from pathlib import Path

import pytest

from host.box import disk
from host.contract import paths, wire
from host.contract.manifest import MANIFEST, Manifest, id_of
from host.contract.memory import Demand, MemoryRules
from host.contract.servers import MAIN
from host.contract.state import Activation
from host.records import releases, state, store, weights
from host.system import machine
from sparkwright.reports.disk_text import disk_text

MEGABYTE = 10**6


@pytest.fixture
def good(tmp_path, monkeypatch):
    """Four releases by their models' names, deployed in the order a to d. Only a has a runtime of its own."""
    for name, path in list(vars(paths).items()):
        if isinstance(path, Path):
            monkeypatch.setattr(paths, name, tmp_path / path.relative_to("/"))
    monkeypatch.setattr(store, "flush", id)
    monkeypatch.setattr(shutil, "chown", lambda *_, **__: None)
    monkeypatch.setattr(machine, "driver", lambda: "580.2")
    return {model: deploy(model, ("a" if model == "a" else "b") * 12) for model in "abcd"}


def deploy(model, runtime):
    repository = paths.CHECKPOINTS / f"models--me--{model}"
    contents = {repository / "blobs/config.json": b"{}", repository / "blobs/model.safetensors": bytes(2 * MEGABYTE)}
    contents |= {paths.RUNTIMES / runtime / paths.MARKER: bytes(MEGABYTE)}
    contents |= {paths.COMPILE_CACHES / f"{runtime}-{driver}/kernel": b"" for driver in ("580.1", "580.2")}
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for blob in (repository / "blobs").iterdir():
        store.link(repository / "snapshots/1" / blob.name, blob)
    hashes = dict.fromkeys(["config.json", "model.safetensors"], "")
    record = weights.describe(f"me/{model}", "1", repository / "snapshots/1", hashes)
    store.write(weights.record_path(f"me/{model}", "1"), record)
    memory = Demand(MemoryRules(1, 1, 1, 1), 0.5)
    manifest = Manifest([], {}, model, runtime, record.checkpoint, {}, [], model, [], memory, 1, 1, {})
    releases.place(MAIN, {MANIFEST: (text := wire.dump({"format": store.FORMAT} | vars(manifest)))})
    return activate(id_of(text))


def activate(release_id, leaves=None):
    with state.edit(MAIN) as server_state:
        server_state.activations.append(Activation(release_id, "ann", "", machine.boot_id(), leaves=leaves))
        server_state.end_activation("confirmed", "", release_id)
    releases.make_current(releases.load(MAIN, release_id))
    return release_id


def unneeded(stored, kind):
    return sorted(each.name for each in stored if each.is_unneeded and each.kind == kind)


def test_a_runtime_is_listed_with_its_version_of_vllm(good):
    (paths.RUNTIMES / ("a" * 12) / "lib/python3.12/site-packages/vllm-0.27.1.dist-info").mkdir(parents=True)
    names = {each.name for each in disk.stored() if each.kind == "runtime"}
    assert names == {f"{'a' * 12} (vLLM 0.27.1)", f"{'b' * 12} (vLLM not installed)"}


def test_free_removes_what_was_listed_as_unneeded_and_no_more(good):
    before = disk.stored()
    assert unneeded(before, "checkpoint") == ["me/a@1", "me/b@1"] and len(unneeded(before, "cache")) == 3
    assert f"me/d@1 2 MB {good['d']} (current)" in " ".join(disk_text("one", before).split())
    disk.free()
    assert disk.stored() == [each for each in before if not each.is_unneeded]


def test_after_a_rollback_the_next_way_back_stays(good):
    activate(good["c"], leaves=good["d"])
    assert unneeded(disk.stored(), "checkpoint") == ["me/a@1"]


def test_a_new_release_pushes_the_oldest_out_and_a_kept_one_does_not(good):
    assert disk.to_be_pruned(4, {}) == disk.to_be_pruned(4, {MAIN.name: good["b"]}) == []
    pruned = disk.to_be_pruned(4, {MAIN.name: "new"})
    assert unneeded(pruned, "release") == [good["a"]] and round(sum(each.size for each in pruned) / MEGABYTE) == 3
