"""Deploys with nothing to change: against Ansible, and four hosts against one."""

import compileall
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from host.contract import paths
from host.contract.servers import MAIN
from roles import base, service
from roles.base import packages
from sparkwright import KIT
from sparkwright.remote import program
from tests.support.box import Run

ANSIBLE = "ansible-core==2.19.*"
ROUNDS = 7


def measure(fleet: Any, folder: Path) -> list[float]:
    """Median seconds for one host, Ansible on that host, and all hosts, taken in turn."""
    for package in ("checks", "host", "roles", "sparkwright"):  # as pip does, for Ansible too; pyinfra writes none
        compileall.compile_dir(KIT / package, quiet=1)
    first = fleet.sparks[0]
    playbook = _playbook(first, folder)
    Run(playbook).exits(0)  # Ansible installs its own apt bindings, and opens the connection that it keeps
    fleet.configure()

    def ours(*limit: str) -> None:
        output = fleet.sparkwright("deploy", *limit).exits(0)
        assert output.count("Nothing was changed") == output.count("is serving, verified") > 0, output

    runs: list[Callable[[], object]] = [
        lambda: ours("--limit", first.guest.name),
        lambda: Run(playbook).exits(0, "changed=0"),
        ours,
    ]
    rounds = [[_seconds(run) for run in runs] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def _seconds(run: Callable[[], object]) -> float:
    began = time.monotonic()
    run()
    return time.monotonic() - began


def _playbook(box: Any, folder: Path) -> list[str | Path]:
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "ansible"], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder / "ansible", ANSIBLE], check=True)

    manifest = json.loads(box.sh(f"cat {MAIN.current}/manifest.json"))
    contents = f"current releases/{box.status()['release']} tools/lock.txt runtimes/{manifest['runtime']}/lock.txt"
    (folder / "release.tar").write_bytes(box.guest.ssh(f"sudo tar -cC {paths.OPT} {contents}").stdout)
    (folder / "supervisor.pyz").write_bytes(program.build())
    placed = base.DROP_INS | service.UNITS
    variables = {
        "packages": packages.ALL,
        "folders": base.FOLDERS,
        "placed": {
            str(paths.PROGRAM): folder / "supervisor.pyz",
            **{str(path): source for path, source in placed.items()},
        },
        "release_archive": folder / "release.tar",
        "runtime": paths.RUNTIMES / manifest["runtime"],
        "checkpoint": manifest["checkpoint"],
        "ansible_pipelining": True,
        "ansible_python_interpreter": paths.PYTHON,
        "ansible_ssh_common_args": f"-F {box.guest.ssh_config}",
    }
    options = ["--inventory", f"{box.guest.name},", "--extra-vars", json.dumps(variables, default=str)]
    return [folder / "ansible/bin/ansible-playbook", *options, Path(__file__).with_name("playbook.yml")]
