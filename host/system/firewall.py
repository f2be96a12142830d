"""An engine opens an internal port on all interfaces, so other hosts get no reply from it. People come by the door.

In a cluster the other nodes get all replies.
"""

import subprocess
from collections.abc import Collection

from host.contract import paths
from host.contract.errors import Problem

NFT = "/usr/sbin/nft"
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
}}
"""


def is_loaded() -> bool:
    """`nft flush table` leaves the table and its chain, so it is the rule that counts."""
    return b"skuid" in subprocess.run([NFT, "list", "table", "inet", "sparkwright"], capture_output=True).stdout


def shield(open_port: int | None, nodes: Collection[str]) -> None:
    exceptions = [f"tcp sport {open_port} accept"] if open_port else []
    if nodes:
        exceptions += [f"ip daddr {address} accept" for address in nodes]
        exceptions.append(f"tcp sport {paths.LINK_PORT} ct direction reply drop")
    rules = RULES.format(exceptions="; ".join(exceptions), user=paths.USER)
    result = subprocess.run([NFT, "--file", "-"], input=rules, capture_output=True, text=True)
    if result.returncode:
        raise Problem(f"nft could not shield the engine's internal port: {result.stderr.strip()}")
