"""Reaches the receivers. Their URLs are secrets, so nothing that Apprise or urllib says of them is passed on."""

import http.client
import json
import os
import subprocess
import sys
import urllib.request
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from host.contract import paths, wire
from host.contract.alerts import Alerting, Message
from host.installer.jobs import SYSTEM_CAS

SEND_SECONDS = 60


def described(number: int, url: str) -> str:
    return f"receiver {number} ({url.partition(':')[0]}://)"


def use_network_of(alerting: Alerting) -> None:
    """This process and its children use the inventory's proxy and authorities."""
    in_memory = os.memfd_create("cas")  # the disk may be full
    cas = Path(f"/proc/{os.getpid()}/fd/{in_memory}")
    cas.write_bytes(SYSTEM_CAS.read_bytes() + alerting.extra_cas.encode())
    os.environ.update(alerting.environment, SSL_CERT_FILE=str(cas), REQUESTS_CA_BUNDLE=str(cas))


def is_understood(url: str) -> bool:
    return send(url, None)


def send(url: str, message: Message | None) -> bool:
    """In a process of its own, which can be given up on, and takes its memory with it."""
    with suppress(subprocess.TimeoutExpired, OSError):
        command, order = [paths.PYTHON, "-I", str(paths.PROGRAM), "notify"], wire.dump([url, message]).encode()
        return subprocess.run(command, input=order, capture_output=True, timeout=SEND_SECONDS).returncode == 0
    return False


def notify() -> None:
    """The process that `send` starts."""
    import apprise  # the system's package

    url, message = json.load(sys.stdin)
    receiver = apprise.Apprise()
    done = receiver.add(url)
    if done and message:
        done = receiver.notify(message["body"], message["title"], message["kind"], apprise.NotifyFormat.TEXT)
    sys.exit(0 if done else 1)


def fetch(url: str) -> bool:
    with suppress(OSError, ValueError, http.client.HTTPException):
        parts = urlsplit(url)
        login, _, address = parts.netloc.rpartition("@")
        request = urllib.request.Request(parts._replace(netloc=address).geturl(), headers={"User-Agent": "sparkwright"})
        if login:
            request.add_unredirected_header("Authorization", f"Basic {b64encode(unquote(login).encode()).decode()}")
        urllib.request.urlopen(request, timeout=20).close()
        return True
    return False
