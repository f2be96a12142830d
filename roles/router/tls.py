"""The certificates by which a router knows its servers. Each file is named after what it holds."""

from pathlib import Path

from pyinfra.api import Host

from host.contract import paths
from host.contract.manifest import id_of
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.inventory.target import Target

from ..door import FORMER_ROUTER, configuration

QUESTIONS = {
    "router_tls": f"ls {paths.ROUTER_TLS}",
    "router_speaks_https": f"grep -lF ' ssl crt ' {configuration.ROUTER} {FORMER_ROUTER[1]}",
}
REMOVE_UNUSED = f'for file in {paths.ROUTER_TLS}/*; do grep -qF "$file" {configuration.ROUTER} || rm -f "$file"; done'


def losses(target: Target, speaks_https: bool) -> list[str]:
    return ["turn off the router's HTTPS"] if speaks_https and not target.settings.tls_certificate else []


def servers_files(router: Host, target: Target) -> dict[str, Path]:
    """By the name of each server that speaks HTTPS. One that is not in this run keeps the file that it has."""
    files = {}
    for name in target.https_backends:
        held = [each for each in survey.of(router)["router_tls"].split() if each.startswith(f"{id_of(name)}-")]
        if certificate := _certificate(router, name):
            files[name] = paths.ROUTER_TLS / f"{id_of(name)}-{id_of(certificate)}.crt"
        elif held:
            files[name] = paths.ROUTER_TLS / held[0]
    return files


def send(router: Host, target: Target) -> None:
    texts = {path: _certificate(router, name) for name, path in servers_files(router, target).items()}
    for path, text in texts.items():
        if text:
            remote.write(router, path, f"{text}\n".encode())


def _certificate(router: Host, name: str) -> str | None:
    """From the survey that the deploy has already made of that server."""
    run = router.state
    server = run.inventory.hosts.get(name)
    if not (run.is_executing and server in run.active_hosts):
        return None
    return f"{held}\n" if (held := survey.of(server)["hop_certificate"]) else None
