"""The engine opens an internal port on all interfaces. Other hosts get replies from the API's port alone.

In a cluster the other node gets all replies, and a worker has no API.
"""

import subprocess

from . import paths, peer
from .errors import Problem
from .release import Release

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


def shield(served: Release) -> None:
    exceptions = [f"tcp sport {served.port} accept"] * (served.node != "worker")
    if served.node:
        exceptions += [f"ip daddr {peer.link()['peer']} accept", f"tcp sport {peer.PORT} ct direction reply drop"]
    rules = RULES.format(exceptions="; ".join(exceptions), user=paths.USER)
    result = subprocess.run(["/usr/sbin/nft", "--file", "-"], input=rules, capture_output=True, text=True)
    if result.returncode:
        raise Problem(f"nft could not shield the engine's internal port: {result.stderr.strip()}")
