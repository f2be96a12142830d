"""A new owner's first deploy, in each of NVIDIA's two ways in: from an empty folder, by the README, in a terminal."""

import os
import re
import shlex
import shutil

import pytest
import yaml

from rehearsal import image, scene
from sparkwright import KIT
from tests.host.test_installed_kit import from_wheel
from tests.support.terminal import Terminal

pytestmark = pytest.mark.faults
PASSWORD = "correct horse"
SYNC = "Library/Application Support/NVIDIA/Sync/config"


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    from_wheel(folder := tmp_path_factory.mktemp("kit"))
    return folder / "venv/bin/sparkwright"


@pytest.fixture
def spark(request, new_box, installed_disk):
    box = new_box(request.node.name.split("_")[-1], [installed_disk])
    scene.place_standin(box.guest)
    box.sh("chpasswd; echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab", f"lab:{PASSWORD}\n".encode())
    box.sudo_password = PASSWORD
    yield box
    box.guest.down()


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/.ssh").mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture
def sparkwright(kit, home, tmp_path):
    """`ssh` finds its files by the password database, so the owner sees one that names this home."""
    (tmp_path / "passwd").write_text(f"root:x:0:0::{home}:/bin/sh\n")
    (tmp_path / "empty").mkdir()
    as_owner = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/passwd && exec "$@"', tmp_path / "passwd"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SSH_")}
    return lambda *words: Terminal([*as_owner, kit, *words], cwd=tmp_path / "empty", env=environment)


def readme_deploy(sparkwright, folder, host):
    init, deploy = re.findall(r"^sparkwright (.*)", (KIT / "README.md").read_text(), re.MULTILINE)[:2]
    sparkwright(*shlex.split(init.replace("192.0.2.10 --user me", host))).exits(0)
    with (folder / "empty/inventory/group_vars/all.yml").open("a") as settings:
        settings.write(yaml.safe_dump(scene.settings() | {"spark_max_model_len": 4096}))
    return sparkwright(deploy).answer("(yes/no", "yes\n")


def test_a_host_that_takes_only_a_password(spark, sparkwright, home, tmp_path):
    (home / ".ssh/config").write_text(f"Port {spark.guest.port}\n")
    spark.sh("echo PubkeyAuthentication no >/etc/ssh/sshd_config.d/tests.conf; systemctl reload ssh")
    run = readme_deploy(sparkwright, tmp_path, "127.0.0.1 --user lab").answer("password: ", f"{PASSWORD}\n")
    output = run.exits(0, "go_task: pass", "is serving, verified", seconds=1200)
    assert output.count("password:") == 1 and PASSWORD not in output


def test_a_host_that_is_known_only_to_sync(spark, sparkwright, home, tmp_path):
    (home / SYNC).mkdir(parents=True)
    shutil.copy(image.KEY, home / SYNC / "nvsync.key")
    (home / ".ssh/config").write_text(f'Include "{home / SYNC}/ssh_config"\n')
    (home / SYNC / "ssh_config").write_text(
        f"Host spark-1234.local\n  Hostname 127.0.0.1\n  User lab\n  Port {spark.guest.port}\n"
        f'  IdentityFile "{home / SYNC}/nvsync.key"\n'
    )
    run = readme_deploy(sparkwright, tmp_path, "spark-1234.local").answer("sudo password: ", f"{PASSWORD}\n")
    output = run.exits(0, "go_task: pass", "is serving, verified", seconds=1200)
    assert output.count("password:") == 1
