"""Takes the readings for alerts and metrics."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from host.contract import paths
from host.contract.errors import Failure, Problem
from host.contract.servers import Server
from host.contract.vitals import Vitals
from host.records import history, releases, servers, state
from host.server import silence
from host.supervisor.status import status, waits_for
from host.system import gpu, machine

EVERY_SECONDS = 10


def poll() -> Iterator[Vitals | Failure]:
    """Yields for ever: the readings, or why they could not be taken."""
    while True:
        try:
            yield _read_all()
        except (Problem, OSError) as problem:
            failure = Failure.of(problem)
            print(f"The host cannot read its own state. {failure.text}", flush=True)
            yield failure
        time.sleep(EVERY_SECONDS)


def _read_all() -> Vitals:
    main, *further = servers.on_this_box()
    return replace(_read(main), further={server.name: _read(server) for server in further})


def _read(server: Server) -> Vitals:
    current = [each for each in releases.all_readable(server) if each.id == releases.current_id(server)]
    return Vitals(
        status=status(server),
        now=datetime.now(UTC),  # after the status, which may have waited for the engine
        starting=state.load(server).starting is not None or any(map(waits_for, current)),
        machine=machine.fingerprint(),
        failing_checks=history.failing_checks(server),
        available_memory=machine.total_and_available()[1],
        free_disk=min(map(machine.free_share_of_disk, filter(Path.exists, (paths.OPT, paths.VAR, paths.CHECKPOINTS)))),
        gpu=gpu.read() if server.is_main else None,
        silent_seconds=silence.seconds(server),
        start_timeout=current[0].start_timeout if current else 0,
        clock_limit=gpu.clock_limit(),
    )
