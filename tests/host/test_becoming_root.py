"""An operation runs as the user that it names, however the kit becomes root."""

import pytest

from tests.support.box import BIN, Run

WHO = """
from pyinfra import host
from pyinfra.operations import server
from sparkwright.remote import connections

connections.prepare(host)
server.shell("id -un >/tmp/first", _sudo=True)
server.shell("id -un >/tmp/second", _sudo=True, _sudo_user="nobody")
server.shell("id -un >/tmp/third", _sudo=True, _su_user="daemon", _su_shell="sh")
"""


@pytest.fixture(scope="module")
def bare(new_box):
    box = new_box("sudo")
    box.sh("cp -r /home/lab/.ssh /root/")
    (box.folder / "who.py").write_text(WHO)
    return box


def users(box, **settings):
    box.configure(**settings)
    Run([BIN / "pyinfra", "-y", box.inventory, box.folder / "who.py"]).exits(0)
    return box.guest.ssh("cat /tmp/first /tmp/second /tmp/third").stdout.split()


def test_with_a_sudo_password(bare):
    bare.sh("echo lab:secret | chpasswd; echo 'lab ALL=(ALL) ALL' >/etc/sudoers.d/lab")
    bare.sudo_password = "secret"
    assert users(bare, ansible_become_password="secret") == [b"root", b"nobody", b"daemon"]


def test_as_root_with_no_sudo_installed(bare):
    bare.sh("rm /tmp/first /tmp/second /tmp/third /usr/bin/sudo")
    assert users(bare, ansible_user="root") == [b"root", b"nobody", b"daemon"]
    bare.sparkwright("plan").exits(0, "Install system packages")
