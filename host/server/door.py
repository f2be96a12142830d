"""Opens and shuts a server's door. HAProxy reads one file for each request, so this needs no reload."""

from contextlib import suppress

from host.contract import paths
from host.contract.decisions.opening import is_stopped, may_answer
from host.contract.door import Door, Position
from host.contract.servers import Server
from host.records import releases, state, store, updates
from host.records.locking import locked
from host.system import machine

from . import engine, workers


def settings() -> Door | None:
    return store.read_if_whole(paths.DOOR_SETTINGS, Door)


def position(server: Server) -> Position:
    with suppress(FileNotFoundError):
        return "open" if server.door.read_text() == "open" else "stopped"
    return "shut"


def open_if_proven(start: engine.Running) -> None:
    """A release that has passed here before opens as soon as it generates."""
    served = engine.served(start)
    if updates.why_servers_are_down() or not may_answer(state.load(start.server), served.id, machine.fingerprint()):
        return
    if workers.need_a_gate(served):
        return
    if releases.intact(start.server, served.id) and engine.generates(served):
        open_to(start)


def open_to(start: engine.Running) -> None:
    """Does nothing if that start has ended, since the next may be of an unproven release."""
    with locked(start.server.door.parent):
        if engine.still_runs(start) and not is_stopped(state.load(start.server)):
            engine.offer(engine.served(start))
            store.write_text(start.server.door, "open", 0o644)


def shut(server: Server) -> None:
    """Requests then wait, unless the server was stopped by hand."""
    with locked(server.door.parent):
        _shut(server)


def follow_stops(server: Server) -> None:
    """Has a door that is not open say whether the server is stopped, as after a boot or a `start`."""
    with locked(server.door.parent):
        if position(server) != "open":
            _shut(server)


def _shut(server: Server) -> None:
    if position(server) == "open":
        server.door.unlink()  # first, as the state may be unreadable
    if not is_stopped(state.load(server)):
        server.door.unlink(missing_ok=True)
    elif position(server) != "stopped":
        store.write_text(server.door, "stopped", 0o644)
