"""Tells the guards what each server of the box serves. After a rollback, that is not what the inventory says."""

from contextlib import suppress
from dataclasses import dataclass

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import SETTINGS
from host.contract.servers import Server
from host.contract.tasks import Task
from host.records import releases, servers, state, store
from host.records.locking import locked

from . import engine


@dataclass(frozen=True)
class Model:
    server: str
    name: str
    task: Task
    context: int | None  # None where the checkpoint decides


@dataclass(frozen=True)
class Listing:
    models: list[Model]


def publish() -> None:
    """A box with one server needs no such file."""
    if len(servers.on_this_box()) == 1:
        paths.MODELS.unlink(missing_ok=True)
        return
    with locked(paths.OPT):
        listing = Listing([model for server in servers.on_this_box() if (model := _of(server))])
        if listing != store.read_if_whole(paths.MODELS, Listing):
            store.write(paths.MODELS, listing)


def _of(server: Server) -> Model | None:
    """Only a release that has passed its gate counts, whether or not it runs at the moment."""
    good, now = state.load(server).good, engine.running(server)
    with suppress(Problem, IndexError):
        release = releases.load(server, now.release if now and now.release in good else good[0])
        settings = store.read_if_whole(release.folder / SETTINGS, dict) or {}
        return Model(server.name, release.model, release.task, settings.get("spark_max_model_len"))
    return None
