"""A further server's checkpoint on its way to the host, with the module folders that an embedder needs."""

import hashlib
from pathlib import Path

import pytest

from host.box import pruning
from host.contract import paths
from host.installer import checkpoint
from host.records import weights
from sparkwright import inventory
from sparkwright.bundle import collect, making, manifest
from sparkwright.deploying.deployment import make_deployment
from sparkwright.errors import BadInput
from tests.support.hub import OLD

FILES = {"config.json": b"{}", "model.safetensors": b"weights", "1_Pooling/config.json": b'{"mean": true}'}
UNNEEDED = {"onnx/config.json": b"[]", "1_Pooling/../../config.json": b"[1]", "1_Pooling/run.py": b"pass"}


@pytest.fixture
def hub(scripted, tmp_path, monkeypatch):
    def entry(name, content):
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 1}
        return {"type": "file", "oid": OLD, "size": len(content), "path": name, "lfs": lfs}

    listing = [entry(*each) for each in (FILES | UNNEEDED).items()]
    scripted.faults["/tree/"] = [lambda request: request.reply(200, listing)]
    scripted.faults["/resolve/"] = [lambda request: request.reply(200, FILES[request.path.split("/", 5)[5]])] * len(
        FILES
    )
    monkeypatch.setattr(weights.store, "flush", lambda _: None)
    for name in ("BUNDLE", "CHECKPOINTS", "CHECKPOINT_RECORDS", "OPT", "VAR", "RUN", "RUNTIMES"):
        monkeypatch.setattr(paths, name, tmp_path / name)
    return scripted


def on_the_host():
    recorded = weights.recorded("me/embedder", "main")
    return {name: Path(recorded.path, name).read_bytes() for name in recorded.files}


def test_module_folders_are_fetched_watched_and_pruned(hub):
    checkpoint.provide(print, "me/embedder", "main", None, None)
    assert on_the_host() == FILES
    folder = Path(weights.recorded("me/embedder", "main").path)
    (folder / "1_Pooling/config.json").write_text("{}")
    assert weights.recorded("me/embedder", "main") is None
    pruning.prune(keep=2)
    assert not folder.exists() and not list(paths.CHECKPOINTS.glob("*/blobs/*"))


def test_a_bundle_holds_each_servers_wheels_and_checkpoint(hub, tmp_path, monkeypatch):
    def wheels(lock, architecture, python, folder, say):
        (wheel,) = (
            line.split()[0].replace("==", "-") for line in lock.splitlines() if line.startswith(("vllm=", "uv="))
        )
        folder.mkdir()
        (folder / f"{wheel}-py3-none-any.whl").write_text(wheel)
        return list(folder.iterdir())

    def target(**more):
        return inventory.make_target(
            "one", [], [], {"spark_model": "/srv/m", "spark_also_serve": "e.1"} | more, tmp_path
        )

    monkeypatch.setattr(collect, "wheels", wheels)
    (tmp_path / "recipes").mkdir()
    (tmp_path / "recipes/e.1.yml").write_text("spark_task: embed\nspark_model: me/embedder")
    making.make(target(), paths.BUNDLE, [], "aarch64", "3.12", print)
    making.require_usable(paths.BUNDLE)
    main, further = make_deployment(target(spark_bundle=str(paths.BUNDLE)), "aarch64").of_each_server
    assert (main.wheels_folder, further.wheels_folder) == ("wheels", "wheels-0.36.0")
    assert further.lock == make_deployment(target(), "aarch64").beside[0].lock

    hub.requests.clear()
    (source,) = further.sources
    listing = manifest.read(paths.BUNDLE).holds(source.folder).model_dump() | {"part": source.folder}
    checkpoint.provide(print, source.model, source.revision, None, listing)
    assert on_the_host() == FILES and hub.requests == []
    with pytest.raises(BadInput, match=r"does not hold Qwen/Qwen3-Reranker-0\.6B"):
        target(spark_bundle=str(paths.BUNDLE), spark_also_serve="qwen3-reranker")
