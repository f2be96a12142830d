"""Asks from the router itself whether it reaches each verified server, routes, and refuses a stranger."""

import shlex
import time

from pyinfra.api import Host

from host.contract import paths
from host.contract.calls import ROUTERS_NOTICE_SECONDS
from sparkwright import remote
from sparkwright.deploying import run, standing
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.release import serve

from . import haproxy


def require(router: Host, target: Target) -> None:
    key, url = haproxy.keys(router)[-1], serve.local_url(target.settings, target.settings.router_port)
    ready = [
        name for name, address in target.backends.items() if _status(router, f"http://{address}/ready", key) == 200
    ]
    for name in target.backends.keys() - ready:
        if name in run.of(router.state).serving:
            raise Failure(
                f"The router gets no answer from {name} at {target.backends[name]}. "
                "Set its spark_address, or open that port in its firewall."
            )
    if not ready:
        raise Failure("The router is up, but no server behind it is verified. See `sparkwright status`.")
    if _status(router, f"{url}/v1/models", key) != 200:
        time.sleep(ROUTERS_NOTICE_SECONDS)
    if (found := [_status(router, f"{url}/v1/models", each) for each in (key, "wrong")]) != [200, 401]:
        raise Failure(
            f"With its key and a wrong one, the router answers {found}. See `journalctl -u {paths.ROUTER_UNIT}`."
        )
    standing.add(
        router.name,
        "routing",
        f"The router sends requests to {', '.join(ready)}: {len(ready)} of {len(target.backends)} servers.\n"
        f"  URL    {url}/v1 (from the router)\n"
        f"  Key    on the router, run: sudo cat {paths.ROUTER_KEYS}",
    )


def _status(router: Host, url: str, key: str) -> int:
    curl = "curl --silent --globoff --noproxy '*' --max-time 10 --header @- --output /dev/null --write-out %{http_code}"
    return int(remote.shell(router, f"{curl} {shlex.quote(url)} || true", f"Authorization: Bearer {key}"))
