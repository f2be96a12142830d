"""What a deploy brings to the box: releases, with their runtimes and checkpoints."""

from typing import NamedTuple

from host.contract import paths, wire
from host.contract.manifest import MANIFEST, Checkpoint, Manifest, id_of
from host.contract.memory import GIB, Demand, MemoryRules
from host.contract.replies import Ending
from host.contract.servers import MAIN, Server
from host.installer import environments, jobs
from host.records import releases, store, weights

from .checks import GATE
from .disk import path_of

RULES = MemoryRules(beside_pool=GIB, beside_weights=GIB, reserve=4 * GIB, floor=3 * GIB)
START_TIMEOUT, STALL_TIMEOUT = 40, 50


class Recipe(NamedTuple):
    name: str
    flaw: str | None = None  # "refused", "crashes", "hangs", "freezes", "compiles", "mute" or "dies under load"
    shares: str | None = None  # the name of the recipe whose engine can take it up
    server: Server = MAIN


class Stock:
    def __init__(self, box):
        self.box, self.flaws, self.manifests = box, {}, {}
        self.damaged_runtimes = {}  # for each, whether only reading every byte shows it

    def place(self, recipe):
        """Each engine has a runtime and a checkpoint of its own. Returns the release's id."""
        engine = recipe.shares or recipe.name
        manifest = Manifest(
            **{"arguments": [], "environment": {"SERVER": recipe.server.name}, "secret_environment": [], "nodes": {}},
            **{"engine": engine, "runtime": _install(engine), "checkpoint": _download(engine), "model": recipe.name},
            **{"gate": GATE, "files": {}, "start_timeout": START_TIMEOUT, "stall_timeout": STALL_TIMEOUT},
            memory=Demand(RULES, fraction=0.5 if recipe.server.is_main else 0.1),
        )
        text = wire.dump({"format": store.FORMAT} | vars(manifest))
        self.flaws.setdefault(id_of(text), recipe.flaw)
        self.manifests[id_of(text)] = text
        if not releases.intact(recipe.server, id_of(text)):
            releases.place(recipe.server, {MANIFEST: text})
        return id_of(text)

    def is_complete(self, release):
        return (release.bin / "vllm").exists() and path_of(release.checkpoint.path, "model.safetensors").exists()

    def can_load(self, release):
        return self.is_complete(release) and release.runtime not in self.damaged_runtimes

    def repair(self, job):
        runtime = id_of(job.install.lock)
        is_found = runtime in self.damaged_runtimes and (job.install.thorough or not self.damaged_runtimes[runtime])
        if is_found:
            del self.damaged_runtimes[runtime]
        store.write(jobs._file(job.name, "result"), Ending(None, {"changed": is_found}))


def _install(lock):
    folder = paths.RUNTIMES / id_of(lock)
    (folder / "bin/vllm").touch()
    (folder / paths.LOCK).write_text(lock)
    store.write(folder / paths.MARKER, {"lock": folder.name, "python": environments._python_version()})
    return folder.name


def _download(model):
    """In the hub's layout."""
    folder = paths.CHECKPOINTS / f"models--{model}"
    blob, link = folder / "blobs/1", folder / "snapshots/commit/model.safetensors"
    blob.write_text(model)
    store.link(link, blob)
    checkpoint = Checkpoint(model, "commit", str(link.parent), {link.name: weights.sha256(blob)}, 1)
    store.write(weights.record_path(model, "main"), weights.Record(checkpoint, weights.stamps(link.parent)))
    return checkpoint
