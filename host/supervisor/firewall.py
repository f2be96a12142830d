"""The engine opens an internal port on all interfaces. Other hosts get replies from the API's port alone."""

import subprocess

from . import paths
from .errors import Problem

RULES = """
table inet sparkwright
delete table inet sparkwright
table inet sparkwright {{
    chain replies {{
        type filter hook output priority filter; policy accept;
        oifname "lo" accept
        tcp sport {port} accept
        meta skuid "{user}" ct direction reply drop
    }}
}}
"""


def allow_only(port: int) -> None:
    rules = RULES.format(port=port, user=paths.USER)
    result = subprocess.run(["/usr/sbin/nft", "--file", "-"], input=rules, capture_output=True, text=True)
    if result.returncode:
        raise Problem(f"nft could not shield the engine's internal port: {result.stderr.strip()}")
