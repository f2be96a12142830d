"""Whether others will get in: the certificate, the ports beside the server's own, and ufw."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from host.contract.alerts import CERTIFICATE_WARNING_DAYS
from sparkwright.deploying.survey import Readings
from sparkwright.inventory.target import Target

from . import ports
from .findings import Finding

RULE = re.compile(r"^(\S.*?) +(ALLOW|LIMIT|DENY|REJECT) IN +(\S.*?) *(?:#.*)?$", re.MULTILINE)


def examine(readings: Readings, target: Target) -> Iterator[Finding]:
    settings = target.settings
    secured = settings.tls_certificate is not None
    ours = {"spark_metrics_port": settings.metrics_port if target.serves else None}
    ours["spark_tls_port"] = settings.tls_port if secured and target.answers else None
    ours["spark_router_port"] = settings.router_port if target.backends else None
    if not (settings.bind.is_loopback or settings.bind.is_unspecified or f" {settings.bind}/" in readings["addresses"]):
        yield Finding("stop", "address", f"This host has no address {settings.bind}.", "Change spark_bind.")
    for setting, port in ours.items():
        if port and (holder := ports.other_holder(readings, port, readings["front_pids"])):
            yield Finding("stop", "port", f"{port} is taken by {holder}.", f"Stop it, or change {setting}.")
    if settings.tls_certificate and (target.answers or target.backends):
        yield _certificate(settings.tls_certificate)
    if secured or not settings.bind.is_loopback:
        plain = settings.port if target.answers and not secured else None
        for port in filter(None, [plain, *ours.values()]):
            yield from _ufw(readings["ufw"], port)


def _certificate(path: Path) -> Finding:
    from sparkwright.inventory import certificates

    end = certificates.expiry(path)
    detail = f"For {', '.join(certificates.names(path))}, until {end:%F}."
    if end - datetime.now(UTC) <= timedelta(days=CERTIFICATE_WARNING_DAYS):
        return Finding("warn", "certificate", detail, f"It is near its end: renew {path}, and deploy.")
    return Finding("ok", "certificate", detail)


def _ufw(status: str, port: int) -> Iterator[Finding]:
    """As in ufw, the first rule that matches decides."""
    if "Status: active" not in status:
        return
    rest_is_allowed, let_in = "allow (incoming)" in status, []
    for to, action, source in RULE.findall(status):
        if "(v6)" in to or not _covers(to, port):
            continue
        is_for_all = source == "Anywhere" and " on " not in to
        if is_for_all:
            rest_is_allowed = action in ("ALLOW", "LIMIT")
            break
        if action in ("ALLOW", "LIMIT"):
            let_in.append(to.partition(" on ")[2] or source)
    if rest_is_allowed:
        yield Finding("ok", "ufw", f"It lets others reach port {port}.")
    elif let_in:
        yield Finding("note", "ufw", f"It lets only {', '.join(let_in)} reach port {port}.")
    else:
        remedy = f"Run `sudo ufw prepend allow {port}/tcp` on the host."
        yield Finding("warn", "ufw", f"It keeps others from port {port}.", remedy)


def _covers(to: str, port: int) -> bool:
    """A rule's destination is an address, ports or both, as in "192.0.2.1 80,8000:8100/tcp on eth0"."""
    last = re.sub(r" on \S+| \(.*\)", "", to).split()[-1]
    spans, _, protocol = last.partition("/")
    if protocol.isalpha() and protocol != "tcp":
        return False
    if not re.fullmatch(r"[\d,:]+", spans) or "::" in spans:
        return True  # an address alone, or "Anywhere"
    return any(int(span.split(":")[0]) <= port <= int(span.split(":")[-1]) for span in spans.split(","))
