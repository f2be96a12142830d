"""HAProxy's configuration on a router. It holds a key, so it travels on standard input."""

import hashlib
import re
from pathlib import Path

from jinja2 import StrictUndefined, Template
from pyinfra.api import Host

from host.contract import keys as key_file
from host.contract import paths
from sparkwright import remote
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target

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
"""


def keys(router: Host) -> list[str]:
    found = key_file.parse(remote.shell(router, f"cat {paths.ROUTER_KEYS}"))
    if not found or not all(re.fullmatch(r"[\w.~+/=-]+", key, re.ASCII) for key in found):
        raise Failure(f"{paths.ROUTER_KEYS}: put one key on each line, of letters, digits and . ~ + / = - _")
    return found


def configuration(target: Target, key: str) -> str:
    template = Template((HERE / "haproxy.cfg.j2").read_text("utf-8"), trim_blocks=True, undefined=StrictUndefined)
    return str(template.render(settings=target.settings, backends=target.backends, key=key)) + "\n"


def is_current(router: Host, target: Target) -> bool:
    running = f"systemctl is-active --quiet {paths.ROUTER_UNIT} && systemctl is-enabled --quiet {paths.ROUTER_UNIT}"
    try:
        digest = hashlib.sha256(configuration(target, keys(router)[-1]).encode()).hexdigest()
        return remote.shell(router, f"{running} && sha256sum {paths.ROUTER_CONFIG}").startswith(digest)
    except Failure:
        return False


def load(router: Host, target: Target) -> None:
    """Health checks use the newest key, which every server has by now and will keep the longest."""
    remote.shell(router, f"port={target.settings.router_port}{LOAD}", configuration(target, keys(router)[-1]))
