"""The order of hosts in an update, its question, and the programs that it reads."""

import io
import os
from argparse import Namespace

import pytest

from host.contract.errors import Problem
from host.contract.updates import Change
from host.system import apt, firmware
from sparkwright import inventory
from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.updating import session
from tests.support.inventories import write

HOSTS = "sparks: {hosts: {a: {spark_cluster: pair}, b: {spark_cluster: pair}, c: , d: }}"


@pytest.mark.parametrize(("dry", "expected"), [(False, ["ab", "c"]), (True, ["ab", "c", "d"])])
def test_a_cluster_goes_as_one_and_a_failure_leaves_the_rest(tmp_path, monkeypatch, capsys, dry, expected):
    updated = []

    def update(nodes, options):
        updated.append("".join(node.name for node in nodes))
        assert all(bool(node.cluster) == (len(nodes) == 2) for node in nodes)  # or the doctor finds no link
        if updated[-1] == "c":
            raise Failure("It broke.")

    monkeypatch.setattr(session, "_update", update)
    targets = inventory.load(write(tmp_path / "inventory", {"hosts.yml": HOSTS}))
    assert session.update_each(targets, session.Options(dry, firmware=False, now=False, agree=bool)) == 1
    assert session.update_each(targets[:1], session.Options(dry, False, False, bool)) == 0 and updated.pop() == "ab"
    assert updated == expected and ("d: Left as it is" in capsys.readouterr().err) != dry


@pytest.mark.parametrize(("typed", "yes", "agrees"), [("y\n", False, True), ("\n", False, False), ("", True, True)])
def test_a_terminal_is_asked_unless_told_yes(monkeypatch, typed, yes, agrees):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})
    monkeypatch.setattr("sys.stdin", terminal(typed))
    assert _hosts.agrees(Namespace(yes=yes), "Update?") == agrees


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def place(name, text):
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)

    return place


def test_firmware_that_is_up_to_date_is_no_failure_but_a_failure_is(script):
    script("fwupdmgr", "echo No updatable devices; exit 2")
    assert firmware.plan() == []
    script("fwupdmgr", "echo Failed to download metadata >&2; exit 1")
    with pytest.raises(Problem, match="Failed to download metadata"):
        firmware.plan()


def test_a_source_that_is_down_stops_the_update_and_shows_no_password(script):
    script("apt-get", "echo 'E: Failed to fetch http://me:secret@127.0.0.1:9/x'; exit 100")
    with pytest.raises(Problem, match=r"Failed to fetch http://\*+@127"):
        apt.refresh()


def test_only_a_source_counts_as_offering_an_old_version(script):
    script(
        "apt-cache",
        "echo '  a | 1 | http://s ./ Packages'; echo '  b | 2 | http://s ./ Packages'; echo 'b | 1 | s Sources'",
    )
    assert apt.offered([Change("a", "1", "2"), Change("b", "1", "2")]) == ["a"]


def test_a_package_with_an_edited_configuration_file_is_known(script, tmp_path):
    (tmp_path / "conf").write_text("")
    script("dpkg-query", f"echo ' {tmp_path}/conf d41d8cd98f00b204e9800998ecf8427e'; echo ' /etc/gone 00 obsolete'")
    assert not apt.has_edited_files("a")
    (tmp_path / "conf").write_text("edited")
    assert apt.has_edited_files("a")
