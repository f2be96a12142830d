"""Takes the requests of `sparkwright tune`. The activation's unit carries them out."""

from host.contract import paths
from host.contract.decisions import trying
from host.contract.errors import Problem
from host.contract.replies import News
from host.contract.state import Activation, Trial
from host.records import releases, state
from host.system import machine, systemd

from . import activation
from .moves import progress


def request(release_id: str, by: str) -> None:
    if releases.load(release_id).node:
        raise Problem("A cluster takes no trials.")
    with state.edit() as host_state:
        trying.admit(host_state, Activation(release_id, by, state.now(), machine.boot_id()))
        progress.reset()
    activation.result()


def watch(seen: int) -> News[Trial]:
    return progress.watch(seen, _result)


def _result() -> Trial | None:
    latest = activation.result() or state.load().activations[-1]
    if latest.outcome or latest.reverting or latest.trial is None:
        raise Problem(f"The host has ended the trials. {latest.failure}".strip())
    return latest.trial if latest.trial.outcome else None


def dismiss() -> None:
    """Sends the host back to its last good release, and cuts short a trial that is still being checked or started."""
    with state.edit() as host_state:
        pending = host_state.pending
        if pending is None or pending.trial is None or pending.reverting:
            return
        pending.trial.dismissed = True
        progress.reset()
    if pending.phase != "trying":
        systemd.systemctl("restart", "--no-block", paths.ACTIVATE_UNIT)
