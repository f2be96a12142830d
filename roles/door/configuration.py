"""The door's files. A host's own servers and its router are two parts, each of which is loaded by itself."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from host.contract import paths, tasks, wire
from host.contract.door import LOOPBACK, Door, Https, first_certificate
from host.contract.manifest import id_of
from sparkwright.inventory import addresses
from sparkwright.inventory.target import Target
from sparkwright.settings import Settings

from .. import https
from . import pools

HERE = Path(__file__).parent
SERVERS, ROUTER = paths.DOOR / "servers.cfg", paths.DOOR / "router.cfg"
ROUTERS_KNOWN_KEYS = paths.DOOR / "router-known-keys"
WAY_IN = "Routers come by "

Files = dict[Path, str]


class Places(NamedTuple):
    """How many requests may wait. Each holds one buffer, and the rest of its body stays with the client."""

    for_all_keys: int = 512
    for_a_key: int = 128
    for_strangers: int = 32


@dataclass(frozen=True)
class Part:
    files: Files
    own: tuple[Path, ...]  # the files that go when the host no longer has this part
    ports: tuple[int, ...] = ()


def of_servers(target: Target, hop: str) -> Part:
    """`hop` is the host's own certificate, if it has one."""
    own = (SERVERS, paths.DOOR_SETTINGS)
    if not target.answers:
        return Part({}, own)
    door, certificate = settings_of(target), _certificate(target)
    own_pools = pools.of([target.servers])
    text = _render(
        "servers.cfg.j2",
        door=door,
        backends={pool: "main" if pool.server.is_main else f"server-{pool.server.name}" for pool in own_pools},
        place_of={pool: pool.server.door for pool in own_pools},
        certificates=[*certificate, *([paths.HOP_PEM] if hop else [])],
        hop_id=id_of(hop),
        hold_seconds=target.settings.hold_seconds,
        way_in=way_in(target.settings),
    )
    files = _common(target) | certificate | {SERVERS: text, paths.DOOR_SETTINGS: wire.dump({"format": 1, **vars(door)})}
    return Part(files, own, (door.port, door.https.port) if door.https else (door.port,))


def of_router(target: Target, known_keys: list[str], **servers: object) -> Part:
    """`known_keys` are hashes, and `servers` says how to reach each."""
    certificate = _certificate(target)
    first, *others = pools.of(target.backends_servers.values())
    text = _render(
        "router.cfg.j2",
        pools_backends={first: "router-sparks"} | {pool: f"router-{pool.server.name}-{pool.task}" for pool in others},
        servers_of=target.backends_servers,
        settings=target.settings,
        bind=addresses.bind(target.settings),
        certificate=next(iter(certificate), None),
        known_keys=ROUTERS_KNOWN_KEYS,
        **servers,
    )
    files = {ROUTER: text, ROUTERS_KNOWN_KEYS: "".join(f"{each}\n" for each in sorted(known_keys))}
    return Part(_common(target) | certificate | files, NO_ROUTER.own, (target.settings.router_port,))


NO_ROUTER = Part({}, (ROUTER, ROUTERS_KNOWN_KEYS))


def settings_of(target: Target) -> Door:
    settings, bind = target.settings, str(target.settings.bind)
    memory_bytes = pools.memory_bytes(pools.of([target.servers]))
    if (pem := https.pem_of(target)) is None:
        return Door(bind, settings.port, settings.drain_seconds, None, memory_bytes)
    url = addresses.https_url(target, settings.tls_port)
    secured = Https(first_certificate(pem), addresses.bind(settings), settings.tls_port, url)
    return Door(LOOPBACK.get(bind, bind), settings.port, settings.drain_seconds, secured, memory_bytes)


def way_in(settings: Settings) -> str:
    scheme, port = ("https", settings.tls_port) if settings.tls_certificate else ("http", settings.port)
    return f"{WAY_IN}{scheme} at {addresses.bind(settings)}, port {port}."


def _common(target: Target) -> Files:
    by_model = any(
        pools.share_a_task(pools.of(hosts)) for hosts in ([target.servers], target.backends_servers.values())
    )
    return {
        paths.DOOR / "0-common.cfg": _render(
            "common.cfg.j2", is_router=bool(target.backends), chooses_by_model=by_model
        ),
        paths.DOOR / "waiting.lua": (HERE / "waiting.lua").read_text("utf-8"),
    }


def _certificate(target: Target) -> Files:
    """Named after what it holds, so that the other part's stays as it is."""
    return {paths.DOOR / f"{id_of(pem)}.pem": pem} if (pem := https.pem_of(target)) else {}


def _render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(paths=paths, tasks=tasks, pools=pools, places=Places(), **values)


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(HERE)
    return Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
