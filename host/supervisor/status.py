"""A server's account of itself. Reads only."""

from dataclasses import replace
from ipaddress import ip_address

from host.contract import paths
from host.contract.decisions.explaining import Outage, why_down, why_fallback
from host.contract.decisions.opening import is_stopped, may_answer
from host.contract.decisions.watching import system_is_new
from host.contract.door import Door
from host.contract.errors import Problem
from host.contract.replies import Status
from host.contract.servers import Server
from host.contract.state import State
from host.installer import environments, repair
from host.records import history, keys, releases, servers, state, updates
from host.server import door, engine, knocking, neighbours, workers
from host.system import machine, network, systemd

LOCKED_OUT = (
    "the server refuses every key of {}. It must be UTF-8 text with a key in it, "
    f"owned by root:{paths.USER} with mode 640"
)


def why_unverified(server: Server) -> str | None:
    """Why the current release does not count as verified; None if it does."""
    if (current := releases.current_id(server)) is None:
        return "no release is active"
    if not releases.intact(server, current):
        return "its files are damaged, or were changed by hand"
    return why_its_verdict_lapsed(releases.load(server, current))


def why_its_verdict_lapsed(release: releases.Release) -> str | None:
    if reason := state.load(release.server).why_unverified(release.id, machine.fingerprint()):
        return reason
    try:
        reports = workers.ask(release, lambda worker: worker.report())
    except Problem as problem:
        return str(problem)
    reasons = (f"on the worker {address}, {each.unverified}" for address, each in reports.items() if each.unverified)
    return next(reasons, None)


def of_the_box() -> Status:
    main, *further = servers.on_this_box()
    return replace(status(main), servers={server.name: status(server) for server in further})


def waits_for(current: releases.Release | None) -> str | None:
    """The server whose start keeps this one's waiting."""
    if current and (ahead := neighbours.whom_to_wait_for(current)) and systemd.is_queued(current.server.unit):
        return ahead.name
    return None


def status(server: Server) -> Status:
    server_state, now, current_id = state.load(server), engine.running(server), releases.current_id(server)
    readable = {each.id: each for each in releases.all_readable(server)}
    current = engine.served(now) if now else readable.get(current_id or "")
    is_worker = bool(current and current.node == "worker")
    healthy = bool(current and now and (is_worker or engine.healthy(current)))
    unverified = why_unverified(server)
    if current and healthy and not is_worker:
        unverified = _lockout(current) or unverified
    front = door.settings() if not (now and current) or (current.is_behind_the_door and not is_worker) else None
    entrance = front or (_before_the_door(current) if current and not is_worker else None)
    names = sorted(keys.named() or {})
    unit = systemd.show(server.unit, "ActiveState", "UnitFileState", "NRestarts")
    if is_worker:
        unit |= systemd.show(paths.CLUSTER_UNIT, "UnitFileState")
    down_because = None
    if not healthy:
        outage = Outage(
            startable=readable,
            unit_is_trying=systemd.is_busy(server.unit),
            restarts=int(unit["NRestarts"]),
            engine_runs=now is not None,
            on_worker=is_worker,
            damage=_damage(current) if current else None,
            lack_of_memory=current.memory.refusal(*machine.total_and_available()) if current else None,
            waits_for=waits_for(current),
        )
        down_because = updates.why_servers_are_down() or why_down(server_state, outage)
    return Status(
        release=current_id,
        url=(front or current).url if current else None,
        model=current.model if current else None,
        engine=unit["ActiveState"],
        starts_at_boot=unit["UnitFileState"] == "enabled",
        healthy=healthy,
        node=current.node if current else None,
        routed=bool(keys.router_ids()),
        ready=server.ready.exists(),
        verified=unverified is None,
        unverified_because=unverified,
        verdict=server_state.verdicts.get(current_id or ""),
        last_verification=history.latest(server),
        stopped=server_state.stopped,
        good_releases=server_state.good,
        blocked_releases=server_state.blocked,
        activating=server_state.pending.release if server_state.pending else None,
        activations=server_state.activations,
        events=server_state.events,
        crashes=server_state.crashes,
        down_because=down_because,
        network_url=_network_url(entrance) if entrance and current else None,
        https_problem=knocking.https_problem(front.https) if front and front.https else None,
        named_keys=names,
        refuses_named_keys=bool(names and current and not is_worker and not keys.knows_names(current)),
        rejected_releases=server_state.rejected,
        fallback_because=why_fallback(server_state, now.release, readable) if now and not is_worker else None,
        door=door.position(server) if front else None,
        door_problem=_door_problem(front, current, server_state) if front and current and healthy else None,
        engine_url=current.url if current else None,
        task=current.task if current else "chat",
        memory_fraction=current.memory.fraction if current else None,
        rank=current.rank if current else None,
        nodes=len(current.nodes) if current and current.nodes else 1,
        updating=update.phase if (update := updates.at_work()) else None,
    )


def _lockout(current: releases.Release) -> str | None:
    files = dict.fromkeys([paths.KEYS, keys.own_file(paths.CHECKS_KEY, current)])
    return next((LOCKED_OUT.format(path) for path in files if engine.refuses(current, keys.first(path))), None)


def _before_the_door(served: releases.Release) -> Door | None:
    """Where an earlier kit's engine faces people. That kit's HTTPS runs on, if it shows the door's certificate."""
    if served.is_behind_the_door:
        return None
    https = wanted.https if (wanted := door.settings()) else None
    bind, port = (served.arguments[served.arguments.index(flag) + 1] for flag in ("--host", "--port"))
    return Door(bind, int(port), 0, https if https and not knocking.https_problem(https) else None)


def _network_url(front: Door) -> str | None:
    if front.https:
        return front.https.url
    if (bind := ip_address(front.bind)).is_loopback:
        return None
    if not bind.is_unspecified:
        return front.url
    return f"http://{address}:{front.port}" if (address := network.own_address()) else None


def _door_problem(front: Door, served: releases.Release, server_state: State) -> str | None:
    """None also for a door that is about to open."""
    if not knocking.answers(front):
        return f"Nothing answers at {front.url}, where {paths.DOOR_UNIT} should. Run `sparkwright deploy`."
    if door.position(served.server) == "open" or server_state.pending or is_stopped(server_state):
        return None
    if not releases.intact(served.server, served.id):
        return "The door stays shut, since the release's files were changed. Run `sparkwright deploy`."
    system = machine.fingerprint()
    if may_answer(server_state, served.id, system) or system_is_new(server_state, served.id, system):
        return None
    return "The door stays shut, since the release has not passed its gate on this system. Run `sparkwright verify`."


def _damage(current: releases.Release) -> str | None:
    if edited := releases.edited(current.server, current.id):
        return f"{current.folder / edited[0]} is damaged or was changed by hand"
    if not environments.complete_lock(current.bin.parent) and not repair.is_under_way():
        return "its runtime is damaged, and the host could not repair it"
    return None
