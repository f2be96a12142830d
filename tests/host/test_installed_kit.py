"""The kit as a user installs it, outside the checkout: from a built wheel, and from a git URL."""

import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from rehearsal.guest import HOSTS, Guest
from sparkwright import KIT
from tests.support.box import Run, until
from tests.support.vllm import free_port


def install(folder, requirement):
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "venv"], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder / "venv", requirement], check=True)
    return lambda *arguments: Run([folder / "venv/bin/sparkwright", *arguments], cwd=folder)


def from_wheel(folder):
    subprocess.run([find_uv_bin(), "build", "--quiet", "--out-dir", folder / "dist", KIT], check=True)
    (wheel,) = (folder / "dist").glob("*.whl")
    top_level = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in top_level if not name.endswith(".dist-info")} == {"sparkwright"}
    return install(folder, wheel)


def from_git(folder):
    return install(folder, f"git+{KIT.as_uri()}")


def assert_nothing_is_left(folder, name):
    assert not (folder / ".rehearsal").exists() and not (HOSTS / name).exists() and not Guest(name).cgroup.exists()


@pytest.mark.parametrize("source", [from_wheel, pytest.param(from_git, marks=pytest.mark.faults)])
def test_the_installed_kit_rehearses_deploys_and_checks(source, tmp_path):
    sparkwright = source(tmp_path)
    sparkwright("init", ".", "--host", "spark1", "--user", "me").exits(0)
    assert json.loads(sparkwright("settings", "--json").exits(0))["spark1"]["spark_vllm_version"] == "0.27.1"
    shutil.rmtree(tmp_path / "inventory")

    try:
        sparkwright("rehearse", "--keep").exits(0, "It proves nothing about", "pass  go_task", "The rehearsal passed")
        guest = Guest((tmp_path / ".rehearsal/hosts").read_text())
        sparkwright("deploy", "-i", ".rehearsal/inventory").exits(0, "is serving, verified")

        (tmp_path / "key").write_bytes(guest.ssh("sudo cat /etc/sparkwright/api-keys").stdout)
        port = free_port()
        tunnel = ["ssh", "-F", guest.ssh_config, "-f", "-L", f"{port}:127.0.0.1:8000", guest.name, "sleep 120"]
        subprocess.run(tunnel, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        check = ["check", "--url", f"http://127.0.0.1:{port}", "--api-key-file", "key", "--only", "health,go_task"]
        sparkwright(*check).exits(0, "go_task")
    finally:
        sparkwright("rehearse", "--down").exits(0)
    assert_nothing_is_left(tmp_path, guest.name)


def test_ctrl_c_leaves_nothing_of_a_rehearsal(tmp_path):
    run = from_git(tmp_path)("rehearse")
    until(lambda: "System packages" in run.output or run.process.poll() is not None)
    name = (tmp_path / ".rehearsal/hosts").read_text()
    os.killpg(run.process.pid, signal.SIGINT)
    run.exits(130)
    assert_nothing_is_left(tmp_path, name)
