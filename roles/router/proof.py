"""Asks from the router itself whether it reaches each verified server, routes, and refuses a stranger."""

import shlex
import time
from pathlib import Path

from pyinfra.api import Host

from host.contract import paths
from host.contract.calls import ROUTERS_NOTICE_SECONDS
from host.contract.door import HOP_NAME
from sparkwright import remote
from sparkwright.deploying import run, standing
from sparkwright.errors import Failure
from sparkwright.inventory import addresses
from sparkwright.inventory.target import Target

from . import haproxy, tls


def require(router: Host, target: Target) -> None:
    key, port, known_by = haproxy.keys(router)[-1], target.settings.router_port, tls.servers_files(router, target)
    ready = [
        name
        for name, address in haproxy.usable_backends(target, known_by).items()
        if _status(router, _readiness(address, known_by.get(name)), key) == 200
    ]
    for name in target.backends.keys() - ready:
        if name in run.of(router.state).serving:
            raise Failure(
                f"The router gets no answer from {name} at {target.backends[name]}. "
                "Set its spark_address, or open that port in its firewall."
            )
    if not ready:
        raise Failure("The router is up, but no server behind it is verified. See `sparkwright status`.")
    models = _own(target, "/v1/models")
    if _status(router, models, key) != 200:
        time.sleep(ROUTERS_NOTICE_SECONDS)
    if (found := [_status(router, models, each) for each in (key, "wrong")]) != [200, 401]:
        raise Failure(
            f"With its key and a wrong one, the router answers {found}. See `journalctl -u {paths.DOOR_UNIT}`."
        )
    serving = (target.backends_servers[name] for name in ready if name in run.of(router.state).serving)
    for server in {server for servers in serving for server in servers if not server.is_main}:
        if _status(router, _own(target, f"/{server.name}/v1/models"), key) != 200:
            raise Failure(f"The router gets no answer from the server {server.name}. See `sparkwright status`.")
    url = addresses.from_inventory(target, port)
    where = f"{url}/v1" if url else f"{addresses.local_url(target.settings, port)}/v1 (from the router)"
    standing.add(
        router.name,
        "routing",
        f"The router sends requests to {', '.join(ready)}: {len(ready)} of {len(target.backends)} servers.\n"
        f"  URL    {where}\n"
        f"  Key    on the router, run: sudo cat {paths.ROUTER_KEYS}",
    )


def _readiness(address: str, known_by: Path | None) -> list[str]:
    """curl's arguments, with which it asks a server as HAProxy does."""
    if known_by is None:
        return [f"http://{address}/ready"]
    return ["--cacert", str(known_by), "--connect-to", f"::{address}", f"https://{HOP_NAME}/ready"]


def _own(target: Target, route: str) -> list[str]:
    """The router need not know the certificate's authority, so curl is told which key to expect."""
    url = f"{addresses.local_url(target.settings, target.settings.router_port)}{route}"
    if target.settings.tls_certificate is None:
        return [url]
    from sparkwright.inventory import certificates

    pin = certificates.pin(target.settings.tls_certificate)
    return ["--insecure", "--pinnedpubkey", pin, url.replace("http:", "https:", 1)]


def _status(router: Host, request: list[str], key: str) -> int:
    curl = "curl --silent --globoff --noproxy '*' --max-time 10 --header @- --output /dev/null --write-out %{http_code}"
    return int(remote.shell(router, f"{curl} {shlex.join(request)} || true", f"Authorization: Bearer {key}"))
