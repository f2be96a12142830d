"""The kit installs a package on a bare host whose apt is busy, or has a source that is down."""

import pytest

from tests.support.box import BIN, Run, until

pytestmark = pytest.mark.faults
INSTALL = """
from pyinfra import host
from roles.base import apt, packages
from sparkwright import roles
from sparkwright.remote import connections

apt.PATIENCE_SECONDS = {patience}
connections.prepare(host)
packages.present(connections.target_of(host).settings, ["{package}"], _sudo=True)
"""
# apt runs this hook while it holds the lock of its lists.
UPDATER = "apt-get update -o APT::Update::Pre-Invoke::='while [ -e /run/busy ]; do sleep 0.2; done; false'"


@pytest.fixture(scope="module")
def bare(new_box):
    return new_box("apt")


def install(box, package, patience=600):
    (box.folder / "install.py").write_text(INSTALL.format(package=package, patience=patience))
    return Run([BIN / "pyinfra", "-y", box.inventory, box.folder / "install.py"])


def test_it_waits_for_the_hosts_own_updater_and_names_it(bare):
    bare.sh(f"touch /run/busy; systemd-run {UPDATER}")
    until(lambda: "lists/lock" in bare.sh("lslocks --raw"), 30)
    holder = f"in use by apt-get (process {bare.sh('pgrep -o apt-get')})"
    install(bare, "tree", patience=0).exits(1, f"apt is still {holder}")

    run = install(bare, "tree").says(f"Waiting for apt, which is {holder}")
    bare.sh("rm /run/busy")
    assert "Warning" not in run.exits(0)
    bare.sh("tree --version")  # the host had no lists, and the updater fetched none


def test_a_source_that_is_down_is_a_warning(bare):
    bare.sh("echo 'deb http://me:secret@127.0.0.1:9/debian stable main' >/etc/apt/sources.list.d/down.list")
    assert "secret" not in install(bare, "ed").exits(0, "Warning: apt could not refresh all its lists", "127.0.0.1:9")
    bare.sh("ed --version")
