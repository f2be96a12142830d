"""HAProxy's configuration on a router. It holds a key, so it travels on standard input."""

import hashlib
import re
from pathlib import Path

from jinja2 import StrictUndefined, Template
from pyinfra.api import Host

from host.contract import keys as key_file
from host.contract import paths
from host.contract.https import HOP_NAME
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.inventory import addresses
from sparkwright.inventory.target import Target

from . import tls

HERE = Path(__file__).parent
UNIT = {paths.UNITS / paths.ROUTER_UNIT: HERE / paths.ROUTER_UNIT}
LOAD = f"""
set -e; umask 077
if ss -Hltnp "sport = $port" | grep -qv '"haproxy"'; then
    echo "Port $port is taken. Stop what holds it, or change spark_router_port." >&2; exit 1
fi
cat >{paths.ROUTER_CONFIG}.new
haproxy -c -f {paths.ROUTER_CONFIG}.new >&2
mv {paths.ROUTER_CONFIG}.new {paths.ROUTER_CONFIG}
systemctl enable --quiet {paths.ROUTER_UNIT}
systemctl reload-or-restart {paths.ROUTER_UNIT}
for file in {paths.ROUTER_TLS}/*; do grep -qF "$file" {paths.ROUTER_CONFIG} || rm -f "$file"; done
"""


def keys(router: Host) -> list[str]:
    found = key_file.parse(remote.shell(router, f"cat {paths.ROUTER_KEYS}"))
    if not found or not all(re.fullmatch(r"[\w.~+/=-]+", key, re.ASCII) for key in found):
        raise Failure(f"{paths.ROUTER_KEYS}: put one key on each line, of letters, digits and . ~ + / = - _")
    return found


def configuration(router: Host, target: Target) -> str:
    """Health checks use the newest key, which every server has by now and will keep the longest."""
    template = Template((HERE / "haproxy.cfg.j2").read_text("utf-8"), trim_blocks=True, undefined=StrictUndefined)
    known_by = tls.servers_files(router, target)
    text: str = template.render(
        settings=target.settings,
        bind=addresses.bind(target.settings),
        backends=usable_backends(target, known_by),
        key=keys(router)[-1],
        certificate=tls.own_file(target),
        known_by=known_by,
        hop=HOP_NAME,
    )
    return text + "\n"


def usable_backends(target: Target, known_by: dict[str, Path]) -> dict[str, str]:
    """Without a server that speaks HTTPS, and whose own certificate the router has never been given."""
    return {name: at for name, at in target.backends.items() if name in known_by or name not in target.https_backends}


def is_current(router: Host, target: Target) -> bool:
    running = f"systemctl is-active --quiet {paths.ROUTER_UNIT} && systemctl is-enabled --quiet {paths.ROUTER_UNIT}"
    try:
        digest = hashlib.sha256(configuration(router, target).encode()).hexdigest()
        return remote.shell(router, f"{running} && sha256sum {paths.ROUTER_CONFIG}").startswith(digest)
    except Failure:
        return False


def load(router: Host, target: Target) -> None:
    tls.send(router, target)
    remote.shell(router, f"port={target.settings.router_port}{LOAD}", configuration(router, target))
