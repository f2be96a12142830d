"""Runs on the host, as root, and prints its network for netplan.py.

The arguments are the two ends of the SSH connection.
Netplan's files hold Wi-Fi passwords, so only the keys that name an interface leave the host.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml  # it comes with netplan


def ip(*arguments: str) -> Any:
    return json.loads(subprocess.run(["ip", "-json", *arguments], capture_output=True).stdout or "[]")


def interface(link: Any) -> dict[str, object]:
    driver = Path("/sys/class/net", link["ifname"], "device/driver")
    return {
        "addresses": [f"{each['local']}/{each['prefixlen']}" for each in link["addr_info"] if each["family"] == "inet"],
        "mtu": link["mtu"],
        "mac": link.get("permaddr", link.get("address", "")),
        "driver": driver.resolve().name if driver.exists() else "",
        "master": link.get("master", ""),
        "has_carrier": "LOWER_UP" in link["flags"],
    }


def carriers(routes: list[Any], links: list[Any]) -> list[str]:
    """With the interface below each that is a VLAN."""
    names = [hop["dev"] for route in routes for hop in route.get("nexthops", [route]) if "dev" in hop]
    return names + [link["link"] for link in links if link["ifname"] in names and link.get("link")]


def netplan_files() -> list[Path]:
    """Of files with one name, netplan reads only the last."""
    found = {file.name: file for root in ("/lib", "/etc", "/run") for file in Path(root).glob("netplan/*.yaml")}
    return sorted(found.values())


def definitions(file: Path) -> dict[str, Any] | None:
    try:
        network = (yaml.load(file.read_bytes(), yaml.BaseLoader) or {}).get("network") or {}
        return {
            name: {key: definition[key] for key in ("match", "set-name") if definition.get(key, "") != ""}
            for name, definition in (network.get("ethernets") or {}).items()
            if isinstance(definition, dict)  # a section may name its renderer
        }
    except (OSError, AttributeError, yaml.YAMLError):
        return None


def serves_in_a_cluster() -> bool:
    runs = subprocess.run(["systemctl", "is-active", "--quiet", "sparkwright-vllm.service"]).returncode == 0
    return runs and b'"--nnodes' in Path("/opt/sparkwright/current/manifest.json").read_bytes()


def main(client: str = "", server: str = "") -> None:
    links = ip("address", "show")
    defaults = ip("-4", "route", "show", "default") + ip("-6", "route", "show", "default")
    arrives = [{"dev": link["ifname"]} for link in links for each in link["addr_info"] if each["local"] == server]
    leaves = ip("route", "get", client) if client else []
    network = {
        "interfaces": {link["ifname"]: interface(link) for link in links},
        "definitions": {str(file): definitions(file) for file in netplan_files()},
        "default_routes": carriers(defaults, links),
        "ssh_routes": carriers(arrives + leaves, links),
        "ssh_client": client,
        "serves_in_a_cluster": serves_in_a_cluster(),
    }
    print(json.dumps(network))


if __name__ == "__main__":
    main(*sys.argv[1:])
