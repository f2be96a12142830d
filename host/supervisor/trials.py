"""Takes the requests of `sparkwright tune`. The activation's unit carries them out."""

from host.contract.decisions import trying
from host.contract.errors import Problem
from host.contract.replies import News
from host.contract.servers import Server
from host.contract.state import Activation, Trial
from host.records import releases, state, updates
from host.server import draining
from host.system import machine, systemd

from . import activation
from .bringing_up import progress


def request(server: Server, release_id: str, by: str) -> None:
    updates.require_none()
    if releases.load(server, release_id).node:
        raise Problem("A cluster takes no trials.")
    with state.edit(server) as server_state:
        trying.admit(server_state, Activation(release_id, by, state.now(), machine.boot_id()))
        progress(server).reset()
        draining.be_patient(server)
    activation.result(server)


def watch(server: Server, seen: int) -> News[Trial]:
    return progress(server).watch(seen, lambda: _result(server))


def _result(server: Server) -> Trial | None:
    latest = activation.result(server) or state.load(server).activations[-1]
    if latest.outcome or latest.reverting or latest.trial is None:
        raise Problem(f"The host has ended the trials. {latest.failure}".strip())
    return latest.trial if latest.trial.outcome else None


def dismiss(server: Server) -> None:
    """Sends the host back to its last good release, and cuts short a trial that is still being checked or started."""
    with state.edit(server) as server_state:
        pending = server_state.pending
        if pending is None or pending.trial is None or pending.reverting:
            return
        pending.trial.dismissed = True
        progress(server).reset()
    if pending.phase != "trying":
        systemd.systemctl("restart", "--no-block", server.activate_unit)
