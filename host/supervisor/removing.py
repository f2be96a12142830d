"""Takes a further server off the box. Its verifications stay, so that its vectors can be compared if it returns."""

import shutil

from host.contract import paths
from host.contract.errors import Problem
from host.contract.servers import Server
from host.records import state, usage
from host.records.locking import locked
from host.server import listing
from host.system import systemd


def remove(server: Server) -> None:
    """Its folder in /opt makes it a server of this box, so that goes last, and the next deploy can finish the work."""
    if server.is_main or state.load(server).pending or systemd.is_busy(server.unit):
        raise Problem(f"The server {server.name} is still at work, and was not removed. Deploy again.")
    usage.collect(ended=server)
    with locked(server.state.parent):
        for folder in (server.reports, server.guard_notes, server.run):
            shutil.rmtree(folder, ignore_errors=True)
        for file in (server.state_copy, server.state):
            file.unlink(missing_ok=True)
        shutil.rmtree(paths.OPT / server.root)
    for unit in (server.unit, server.verify_unit):
        systemd.forget_failures(unit)
    listing.publish()
