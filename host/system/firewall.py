"""The engine opens an internal port on all interfaces. Other hosts get replies from the API's port alone.

In a cluster the other node gets all replies, and a worker has no API. With HTTPS, the API's own port is closed too.
"""

import subprocess

from host.contract import paths
from host.contract.errors import Problem

RULES = """
table inet sparkwright
delete table inet sparkwright
table inet sparkwright {{
    chain replies {{
        type filter hook output priority filter; policy accept;
        oifname "lo" accept
        {exceptions}
        meta skuid "{user}" ct direction reply drop
    }}
    {plain_port}
}}
"""
# Only to new connections, so that running requests end.
CLOSED = """chain plain_port {{
        type filter hook input priority filter; policy accept;
        iifname != "lo" tcp dport {port} tcp flags & (syn | ack) == syn drop
    }}"""


def is_loaded() -> bool:
    return (
        subprocess.run(["/usr/sbin/nft", "list", "table", "inet", "sparkwright"], capture_output=True).returncode == 0
    )


def shield(api_port: int | None, peer: str | None) -> None:
    exceptions = [f"tcp sport {api_port} accept"] if api_port else []
    if peer:
        exceptions += [f"ip daddr {peer} accept", f"tcp sport {paths.LINK_PORT} ct direction reply drop"]
    plain_port = CLOSED.format(port=api_port) if api_port and paths.HTTPS_ONLY.exists() else ""
    rules = RULES.format(exceptions="; ".join(exceptions), plain_port=plain_port, user=paths.USER)
    result = subprocess.run(["/usr/sbin/nft", "--file", "-"], input=rules, capture_output=True, text=True)
    if result.returncode:
        raise Problem(f"nft could not shield the engine's internal port: {result.stderr.strip()}")
