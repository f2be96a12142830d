"""Tries the door as a client would, to tell why people do not get in."""

import http.client
import ssl
import subprocess
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cache

from host.contract.door import LOOPBACK, Door, Https

ANSWER_SECONDS = 10


def answers(door: Door) -> bool:
    """Whatever its position."""
    plain = http.client.HTTPConnection(LOOPBACK.get(door.bind, door.bind), door.port, timeout=ANSWER_SECONDS)
    with suppress(OSError, http.client.HTTPException), closing(plain):
        plain.request("GET", "/health")
        return bool(plain.getresponse().status)
    return False


def https_problem(https: Https) -> str | None:
    """Compares the certificate with the one that was deployed, so it needs no certificate authority."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    address = LOOPBACK.get(https.bind, https.bind)
    try:
        with closing(http.client.HTTPSConnection(address, https.port, timeout=ANSWER_SECONDS, context=context)) as tls:
            tls.connect()
            if tls.sock.getpeercert(binary_form=True) != ssl.PEM_cert_to_DER_cert(https.certificate):
                return f"Port {https.port} shows another certificate than the inventory's."
            with suppress(OSError, http.client.HTTPException):  # the answer is the engine's affair
                tls.request("GET", "/health")  # or HAProxy would log a broken connection
                tls.getresponse().read()
    except OSError:
        return f"Nothing speaks HTTPS on port {https.port}."
    if (end := _expiry(https.certificate)) < datetime.now(UTC):
        return f"The certificate expired on {end:%F}, so clients refuse it. Renew the file in spark_tls_certificate."
    return None


@cache
def _expiry(certificate: str) -> datetime:
    command = ["openssl", "x509", "-noout", "-enddate"]
    printed = subprocess.run(command, input=certificate, capture_output=True, text=True, check=True).stdout
    return datetime.fromtimestamp(ssl.cert_time_to_seconds(printed.strip().removeprefix("notAfter=")), UTC)
