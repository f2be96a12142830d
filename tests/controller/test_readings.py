"""What the host reads of its packages and its certificate, from the real dpkg and OpenSSL, and how that is worded."""

import socket
import ssl
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from host.contract.door import Https, first_certificate
from host.server import knocking
from host.supervisor import verification
from host.system import machine, packages
from tests.support.certificates import Authority

SPARK = {"libc6": "2.39-1", "libc6-dev": "2.39-1", "python3.12": "3.12.3-1", "cuda-nvcc-13-0": "13.0.88-1", "vim": "9"}


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    def install(versions, removed=()):
        database = tmp_path_factory.mktemp("dpkg") / "status"
        with database.open("w") as file:
            for name, version in versions.items():
                status = "deinstall ok config-files" if name in removed else "install ok installed"
                print(f"Package: {name}\nStatus: {status}\nArchitecture: all\nVersion: {version}\n", file=file)
        monkeypatch.setattr(packages, "DATABASE", database)
        packages._query.cache_clear()

    yield install
    packages._query.cache_clear()


@pytest.mark.parametrize(
    ("update", "parts"),
    [
        ({"vim": "10", "python3-pip": "25"}, []),
        ({"libc6": "2.39-2"}, ["libc"]),
        ({"python3.12": "3.12.3-2"}, ["python"]),
        ({"cuda-nvcc-13-1": "13.1.0-1"}, ["cuda"]),
        ({"libnvidia-compute-580": "580.178.04-1"}, ["driver_libraries"]),
    ],
)
def test_only_what_the_engine_rests_on_changes_the_fingerprint(install, update, parts):
    install(SPARK)
    before = machine.fingerprint()
    install(SPARK | update)
    assert [part for part, version in machine.fingerprint().items() if version != before[part]] == parts


def test_each_package_that_differs_is_named(install):
    install(SPARK | {"libc6": "2.39-2", "jq": "1.7"}, removed=["vim"])
    assert verification._package_changes(SPARK, packages.installed()) == [
        "package jq: none -> 1.7",
        "package libc6: 2.39-1 -> 2.39-2",
        "package vim: 9 -> none",
    ]
    assert verification._package_changes({}, packages.installed()) == []  # a report of an earlier kit


def test_apt_at_work_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(packages, "LOCK", tmp_path / "lock")
    hold = "import fcntl, sys; fcntl.lockf(file := open(sys.argv[1], 'w'), fcntl.LOCK_EX); print(); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", hold, packages.LOCK], **pipes) as apt:
        apt.stdout.readline()
        assert packages.are_being_changed()
    assert not packages.are_being_changed()


@pytest.mark.parametrize("days", [1, -1])
def test_an_expired_certificate_is_a_problem(tmp_path, days):
    files = Authority(tmp_path).issue("127.0.0.1", days=days).values()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*files)
    context.num_tickets = 0
    with context.wrap_socket(socket.create_server(("127.0.0.1", 0)), server_side=True) as server:
        (handshake := threading.Thread(target=lambda: server.accept()[0].close())).start()
        front = Https(
            first_certificate("".join(Path(file).read_text() for file in files)), *server.getsockname(), url=""
        )
        problem = knocking.https_problem(front)
        handshake.join()
    assert problem is None if days > 0 else "The certificate expired" in problem
