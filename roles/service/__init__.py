"""The systemd units. They hold no setting, and the supervisor alone starts and enables the server's."""

from pathlib import Path

from pyinfra.api import deploy
from pyinfra.operations import files, systemd

from host.supervisor import paths

HERE = Path(__file__).parent


@deploy("service")
def apply() -> None:
    units = [
        files.put(str(HERE / unit), f"/etc/systemd/system/{unit}", mode="644", name=unit, _sudo=True)
        for unit in (paths.ENGINE_UNIT, paths.ACTIVATE_UNIT, paths.SENTINEL_UNIT)
    ]
    systemd.daemon_reload(name="Reload systemd", _if=lambda: any(unit.did_change() for unit in units), _sudo=True)
    systemd.service(paths.SENTINEL_UNIT, running=True, name="Memory guard and watchdog", _sudo=True)
