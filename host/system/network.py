"""The host's own addresses."""

import json
import subprocess
from typing import Any


def own_address() -> str | None:
    """That of the interface with the default route, since the others may be Docker's or a cluster's link."""
    routed = [route.get("dev") for route in _ip("route", "show", "default")]
    interfaces = sorted(_ip("address", "show", "up", "scope", "global"), key=lambda it: it.get("ifname") not in routed)
    return next((each["local"] for it in interfaces for each in it.get("addr_info", []) if "local" in each), None)


def _ip(*arguments: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = json.loads(
        subprocess.run(["ip", "-json", "-4", *arguments], capture_output=True).stdout or "[]"
    )
    return found
