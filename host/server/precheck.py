"""All that can be found wrong with a release while the old one still serves."""

import shutil
import socket

from host.contract import paths
from host.contract.errors import Problem
from host.contract.memory import GIB, Demand
from host.contract.servers import ENGINE_PORT, MAIN, Server
from host.contract.wording import Say
from host.records import models_folder, releases, weights

from . import compiling, engine, forecast, neighbours


def precheck(candidate: releases.Release, say: Say) -> None:
    if not releases.intact(candidate.server, candidate.id):
        raise Problem(f"Files in {candidate.folder} were changed by hand. Deploy its settings again to restore them.")
    if not (candidate.bin / "vllm").exists():
        raise Problem(f"{candidate.bin}/vllm is missing.")
    if shutil.disk_usage(paths.VAR).free < GIB:
        raise Problem(f"The disk of {paths.VAR} is full, and a start needs 1 GiB for its caches. Free some space.")
    if not candidate.server.is_main and (main := engine.serving(MAIN)) and not main.is_behind_the_door:
        raise Problem("The main server's engine is from an older kit, and holds the door's port. Deploy it first.")
    serving = engine.serving(candidate.server)
    _fits(candidate.server, candidate.memory)
    if not (serving and serving.is_behind_the_door):
        _can_listen(candidate.server)
    models_folder.require_for(candidate.checkpoints)
    for checkpoint in candidate.checkpoints:
        weights.check_hashes(checkpoint)
    if expected := forecast.ask(candidate, say):
        say(str(expected))
        _fits(candidate.server, candidate.memory.as_forecast(expected.weight_bytes, expected.cache_bytes))
        compiling.ahead_of_the_start(candidate, expected.builds, say)


def _fits(server: Server, demand: Demand) -> None:
    if refusal := neighbours.refusal(server, demand):
        raise Problem(refusal)


def _can_listen(server: Server) -> None:
    try:
        socket.create_server((server.address, ENGINE_PORT)).close()
    except OSError as error:
        raise Problem(f"The engine cannot listen at {server.url}: {error.strerror}. Stop what holds it.") from error
