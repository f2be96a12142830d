"""Writes the inventory that `sparkwright init` starts people with."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml

from sparkwright import KIT
from sparkwright.errors import BadInput

LOCAL = "@local"
GITIGNORE = """\
# Keep passwords and tokens in host_vars/NAME/secrets.yml, or in an Ansible vault.
secrets.yml
.vault_pass*
"""
PYINFRA_FILES = {
    "config.py": "# pyinfra runs this before it reads the inventory.\n"
    "from sparkwright import roles\n\nroles.configure_pyinfra()\n",
    "deploy.py": "# Run it with `pyinfra inventory deploy.py`. `sparkwright deploy` does the same, without this file.\n"
    "from sparkwright import roles\n\nroles.deploy()\n",
}


@dataclass(frozen=True)
class Starter:
    folder: Path
    settings_file: Path
    usual_settings: list[str]  # the lines that most people change
    kept: list[str]  # pyinfra's files that were there already


def write(directory: Path, hosts: dict[str, dict[str, str]]) -> Starter:
    """With no hosts, hosts.yml keeps its example."""
    folder = directory / "inventory"
    if folder.exists():
        raise BadInput(f"{folder} exists already. Edit it, or name another directory.")
    try:
        shutil.copytree(KIT / "files/starter", folder)
        (folder / ".gitignore").write_text(GITIGNORE, "utf-8")
        kept = [name for name in PYINFRA_FILES if (directory / name).exists()]
        for name in PYINFRA_FILES.keys() - kept:
            (directory / name).write_text(PYINFRA_FILES[name], "utf-8")
        if hosts:
            (folder / "hosts.yml").write_text(yaml.safe_dump({"sparks": {"hosts": hosts}}), "utf-8")
    except OSError as error:
        raise BadInput(f"{folder}: cannot be written ({error}).") from error
    settings = folder / "group_vars/all.yml"
    return Starter(folder, settings, re.findall(r"^# (spark_.*)", settings.read_text("utf-8"), re.MULTILINE), kept)


def host_entry(address: str, name: str | None, user: str | None) -> dict[str, dict[str, str]]:
    if name and (address == LOCAL or not re.fullmatch(r"\w[\w.-]*", name)):
        raise BadInput(f"--name: use letters, digits and . - _ only. {LOCAL} keeps its name.")
    if re.fullmatch(r".+@.*|[^:]*:\d+", address):
        raise BadInput(
            f"--host {address}: give only the address. The user goes in --user, and a port in hosts.yml, "
            "as ansible_port."
        )
    is_ip_address = re.fullmatch(r"[\d.]+|.*:.*", address)
    name = name or ("spark1" if is_ip_address else address)
    variables = {"ansible_host": address} if name != address else {}
    return {name: variables | ({"ansible_user": user} if user else {})}
