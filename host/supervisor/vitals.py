"""Takes the readings for alerts and metrics."""

from datetime import UTC, datetime

from host.contract import paths
from host.contract.vitals import Vitals
from host.records import history, state
from host.system import gpu, machine

from .status import status

EVERY_SECONDS = 10


def read() -> Vitals:
    return Vitals(
        status=status(),
        now=datetime.now(UTC),  # after the status, which may have waited for the engine
        starting=state.load().starting is not None,
        machine=machine.fingerprint(),
        failing_checks=history.failing_checks(),
        available_memory=machine.total_and_available()[1],
        free_disk=min(map(machine.free_share_of_disk, (paths.OPT, paths.VAR))),
        gpu=gpu.read(),
    )
