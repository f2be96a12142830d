"""HTTPS in front of the server. It is no part of a release, and follows whichever one serves."""

import http.client
import shutil
import ssl
import subprocess
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from host.contract import paths
from host.contract.errors import Problem
from host.contract.https import HeldHttps, Https, first_certificate
from host.records import releases, store
from host.records.locking import locked
from host.records.releases import Release
from host.system import firewall, systemd

from . import engine, haproxy

LOAD_SECONDS = 10
NO_ENGINE_YET = "127.0.0.1:1"
LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def settings() -> Https | None:
    return store.read_if_whole(paths.HTTPS_SETTINGS, Https)


def configure(https: Https | None, spare_hop: str) -> None:
    """A host keeps the first certificate of its own that it is given, since its routers know it by that."""
    if https is None:
        systemd.retire(paths.HTTPS_UNIT)
        close_plain_port(False)
        shutil.rmtree(paths.HTTPS, ignore_errors=True)
        return
    with locked(paths.HTTPS):
        if not _hop_certificate():
            _replace(paths.HOP_PEM, spare_hop)
        draft = paths.HTTPS_PEM.with_suffix(".draft")
        _replace(draft, https.pem)
        _require_valid(https, draft)
        draft.replace(paths.HTTPS_PEM)
        _replace(paths.HTTPS_CONFIG, _configuration(https))
        store.write(paths.HTTPS_SETTINGS, https, mode=0o600)
        systemd.systemctl("enable", paths.HTTPS_UNIT)
        with suppress(Problem):  # the probe below says more
            systemd.systemctl("reload-or-restart", paths.HTTPS_UNIT)
    deadline = time.monotonic() + LOAD_SECONDS
    while fault := problem(https, engine_answers=False):
        if time.monotonic() > deadline:
            raise Problem(f"{fault} See `sparkwright logs`.")
        time.sleep(0.1)


def follow_the_engine() -> None:
    """Another release may listen on another port."""
    if settings() is None:
        return
    with locked(paths.HTTPS):
        if (https := settings()) and store.text(paths.HTTPS_CONFIG) != (wanted := _configuration(https)):
            _replace(paths.HTTPS_CONFIG, wanted)
            systemd.systemctl("try-reload-or-restart", paths.HTTPS_UNIT)


def close_plain_port(closed: bool) -> None:
    """The firewall does it, so that the engine needs no restart."""
    if closed:
        paths.HTTPS_ONLY.touch()
    else:
        paths.HTTPS_ONLY.unlink(missing_ok=True)
    if (served := _served()) and served.node != "worker":
        firewall.shield(served.port, served.node and releases.link().peer)


def held(works: bool) -> HeldHttps | None:
    if not paths.HTTPS.exists():
        return None
    https, hop = settings(), _hop_certificate()
    on_disk = (store.text(paths.HTTPS_PEM), store.text(paths.HTTPS_CONFIG))
    is_whole = https and hop and on_disk == (https.pem, _configuration(https))
    return HeldHttps(https.id if https and is_whole and works else "", hop, paths.HTTPS_ONLY.exists())


def problem(https: Https, engine_answers: bool) -> str | None:
    """Asks as a client would, but knows the very certificate to expect, and so needs no authority's word."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    address = LOOPBACK.get(https.bind, https.bind)
    try:
        with closing(http.client.HTTPSConnection(address, https.port, timeout=10, context=context)) as front:
            front.connect()
            if front.sock.getpeercert(binary_form=True) != ssl.PEM_cert_to_DER_cert(first_certificate(https.pem)):
                return f"Port {https.port} shows another certificate than the inventory's."
            if engine_answers:
                front.request("GET", "/health")
                if (status := front.getresponse().status) != 200:
                    return f"Port {https.port} answers {status}, though the engine is healthy."
    except (OSError, http.client.HTTPException):
        return f"Nothing speaks HTTPS on port {https.port}."
    if (end := _expiry(first_certificate(https.pem))) < datetime.now(UTC):
        return f"The certificate expired on {end:%F}, so clients refuse it. Renew the file in spark_tls_certificate."
    return None


@cache
def _expiry(certificate: str) -> datetime:
    command = ["openssl", "x509", "-noout", "-enddate"]
    printed = subprocess.run(command, input=certificate, capture_output=True, text=True, check=True).stdout
    return datetime.fromtimestamp(ssl.cert_time_to_seconds(printed.strip().removeprefix("notAfter=")), UTC)


def _served() -> Release | None:
    return engine.served(now) if (now := engine.running()) else None


def _configuration(https: Https, pem: Path | None = None) -> str:
    current = _served() or next((each for each in releases.all_readable() if each.id == releases.current_id()), None)
    address = urlsplit(current.url).netloc if current else NO_ENGINE_YET
    return haproxy.configuration(https, address, pem or paths.HTTPS_PEM)


def _require_valid(https: Https, pem: Path) -> None:
    command = ["/usr/sbin/haproxy", "-c", "-f", str(config := paths.HTTPS / "draft.cfg")]
    _replace(config, _configuration(https, pem))
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    config.unlink()
    if result.returncode:
        pem.unlink()
        raise Problem(f"HAProxy refuses spark_tls_certificate, and HTTPS is as it was:\n{result.stdout[-800:]}")


def _hop_certificate() -> str:
    return first_certificate(store.text(paths.HOP_PEM))


def _replace(path: Path, text: str) -> None:
    store.write_text(path, text, 0o600)
