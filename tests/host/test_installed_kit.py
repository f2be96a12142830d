"""The kit as a user installs it, outside the checkout: from a built wheel, and from a git URL."""

import json
import os
import re
import shlex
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


def assert_pyinfra_runs_it_beside_the_users_modules(folder):
    (folder / "roles").mkdir()
    (folder / "roles/base.py").write_text("WHOSE = 'the base role of the user'")
    with (folder / "deploy.py").open("a") as deploy:
        deploy.write("from roles import base\nprint(base.WHOSE)\n")
    run = Run([folder / "venv/bin/pyinfra", "-y", "inventory", "deploy.py"], cwd=folder)
    run.exits(0, "the base role of the user", "Nothing was changed", "is serving, verified")


def test_the_installed_wheel_follows_the_readme(serving_box, tmp_path):
    sparkwright = from_wheel(tmp_path)
    init, *daily = map(
        shlex.split, re.findall(r"^sparkwright ([^#\n]*)", (KIT / "README.md").read_text(), re.MULTILINE)
    )
    sparkwright(*init).exits(0)
    assert json.loads(sparkwright("settings", "--json").exits(0))["spark1"]["spark_vllm_version"] == "0.27.1"
    shutil.rmtree(tmp_path / "inventory")  # the example's address is nobody's; a disposable host stands in
    (tmp_path / "inventory").symlink_to(serving_box.inventory)

    sparkwright("plan").exits(0, "Nothing to change")  # so the wheel holds all that the checkout has put there
    assert [words[0] for words in daily] == ["deploy", "connect", "status", "top", "plan", "verify", "update"]
    briefly = {"top": ["--once"], "verify": ["--only", "health"], "update": ["--dry"]}  # other files run them whole
    for words in daily:
        if words[0] == "connect":
            tunnel = sparkwright(*words).says("until you press Ctrl-C")
        else:
            sparkwright(*words, *briefly.get(words[0], [])).exits(0)
    assert_pyinfra_runs_it_beside_the_users_modules(tmp_path)
    url, key = re.findall(r"^export OPENAI_\w+=(.*)", tunnel.output, re.MULTILINE)
    (tmp_path / "key").write_text(key)
    sparkwright("check", "--url", url, "--api-key-file", "key", "--only", "health,auth").exits(0, "PASSED")
    tunnel.process.terminate()


@pytest.mark.faults
def test_the_kit_from_git_rehearses(tmp_path, installed_disk):
    sparkwright = from_git(tmp_path)
    try:
        sparkwright("rehearse", "--keep").exits(0, "It proves nothing about", "pass  go_task", "The rehearsal passed")
        name = (tmp_path / ".rehearsal/hosts").read_text()
        sparkwright("status", "-i", ".rehearsal/inventory").exits(0)
    finally:
        sparkwright("rehearse", "--down").exits(0)
    assert_nothing_is_left(tmp_path, name)


def test_ctrl_c_leaves_nothing_of_a_rehearsal(tmp_path):
    run = from_git(tmp_path)("rehearse")
    until(lambda: "Preparing the system" in run.output or run.process.poll() is not None)
    name = (tmp_path / ".rehearsal/hosts").read_text()
    os.killpg(run.process.pid, signal.SIGINT)
    run.exits(130, "Interrupted")
    assert_nothing_is_left(tmp_path, name)
