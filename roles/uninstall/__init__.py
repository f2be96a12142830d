"""Undoes the other roles, from their shares. In shell, since Python may be among the packages that go."""

import shlex

from pyinfra.api import Host

from host.contract import paths
from host.contract.servers import MAIN
from sparkwright import remote
from sparkwright.deploying import lease, share

# Safe to run again after an interruption. What it writes to descriptor 3 is listed as kept.
SCRIPT = """
set -eu
export DEBIAN_FRONTEND=noninteractive LC_ALL=C
exec 3>&1 >/dev/null
run={paths.RUN} with_checkpoints={with_checkpoints}

if systemctl is-active --quiet {paths.UPDATE_UNIT}; then
    echo 'The system is being updated. `sparkwright update` follows that to its end.' >&2; exit 1
fi
systemctl stop 'sparkwright-*.timer' 'sparkwright-activate*' 'sparkwright-cluster.*' # or they start the rest again
systemctl stop 'sparkwright-*'
rm -rf {paths.UNITS}/*.wants/sparkwright-* {files}
rmdir {drop_in_folders} 2>/dev/null || true
systemctl daemon-reload
systemctl reset-failed 'sparkwright-*'
{undo}
rm -rf "$run"
for folder in {paths.OPT} {paths.VAR} {paths.KEYS.parent} {paths.UNITS}/{unit}.d; do
    [ ! -d "$folder" ] || rmdir "$folder" 2>/dev/null || find "$folder" -mindepth 1 -maxdepth 1 >&3
done
"""


def remove(host: Host, checkpoints_too: bool) -> str:
    """Says what is left."""
    files = [path for role in share.every() for path in [*role.placed, *role.made]]
    script = SCRIPT.format(
        paths=paths,
        unit=MAIN.unit,
        with_checkpoints="yes" if checkpoints_too else "",
        files=shlex.join(map(str, files)),
        drop_in_folders=shlex.join(str(path.parent) for path in files if path.parent.parent == paths.UNITS),
        undo="\n".join(role.undo for role in reversed(share.every())),
    )
    lease.take(host)
    return "\n".join(["Uninstalled.", *(f"  Kept {line}" for line in remote.shell(host, script).splitlines())])
