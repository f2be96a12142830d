"""What the engine's unit runs before, as and after the server. Every start passes here, boot included."""

import os
import time
from contextlib import suppress
from urllib.parse import urlsplit

from host.contract import paths
from host.contract.calls import Node
from host.contract.decisions.starting import release_to_start
from host.contract.errors import Problem
from host.contract.servers import MAIN, Server
from host.contract.state import Start
from host.contract.wording import Say
from host.records import cluster, models_folder, releases, state, store, updates
from host.records.releases import Release
from host.system import firewall, machine, packages, systemd

from . import door, engine, gate, neighbours, workers

MEMORY_WAIT_SECONDS = 120
LEAVING_SECONDS = 45
ORDER = "order.json"  # on a cluster's worker: the head's start, which the next one here joins


def before(server: Server) -> None:
    door.shut(server)
    invocation, order = os.environ["INVOCATION_ID"], store.read(server.run / ORDER, engine.Running)
    (server.run / ORDER).unlink(missing_ok=True)
    try:
        if why := updates.why_servers_are_down():
            raise Problem(why)
        chosen = releases.load(server, order.release) if order else _choose(server)
        if chosen.node and chosen.rank is None:
            raise Problem(f"Release {chosen.id} was made for other addresses on the cluster's link. Deploy again.")
        if chosen.node == "worker" and not order:
            raise Problem("Only its head starts a cluster's worker.")
        models_folder.require_for(chosen.checkpoints)
        releases.make_current(chosen)
        with neighbours.turn_to_start(chosen, print):
            await_memory(chosen)
            _begin(chosen, invocation, order.invocation if order else None)
    except Problem as problem:
        with state.edit(server) as server_state:
            server_state.refusal = str(problem)
            server_state.note(state.now(), f"The engine was not started. {problem}")
        raise


def _begin(chosen: Release, invocation: str, joined: str | None) -> None:
    server = chosen.server
    shield(chosen if server.is_main else engine.serving(MAIN))
    _start_workers(chosen, invocation)
    chosen.make_compile_cache()
    machine.drop_page_cache()
    with state.edit(server) as server_state:
        server_state.begin_start(Start(chosen.id, machine.boot_id()), packages.under_the_engine())
    engine.offer(chosen)
    engine.announce(engine.Running(chosen.id, invocation, chosen.id, chosen.node, joined, server), chosen)


def _start_workers(chosen: Release, invocation: str) -> None:
    """All of them, or none."""

    def join(worker: Node) -> None:
        worker.join(release_id=chosen.id, invocation=invocation, activating=bool(state.load(chosen.server).pending))

    try:
        workers.ask(chosen, join, 2 * MEMORY_WAIT_SECONDS)
    except Problem:
        _stop_workers(chosen)
        raise


def _stop_workers(release: Release) -> None:
    workers.tell(release, lambda worker: worker.leave(), LEAVING_SECONDS)


def become_server(server: Server) -> None:
    """Arguments go straight from the manifest to exec, so neither a shell nor systemd reads a user's text."""
    current = releases.load(server, server.current_this_boot.readlink().name)
    os.chdir(current.folder)
    vllm = str(current.bin / "vllm")
    environment = current.process_environment()
    environment["SPARKWRIGHT_GUARD_CONFIG"] = str(server.current_this_boot / "guard.json")
    environment["SPARKWRIGHT_OFFERED_CONFIG"] = str(server.offered / "guard.json")
    environment["RUNTIME_DIRECTORY"] = str(server.guard_notes)  # for the guard's notes on deaths, and its usage
    os.execve(vllm, [vllm, "serve", *current.arguments], environment)


def run_in(server_name: str, release_id: str, *command: str) -> None:
    """Becomes a command in a release's environment, which may hold secrets and so cannot be handed to systemd."""
    os.execvpe(command[0], command, releases.load(Server(server_name), release_id).process_environment())


def after(server: Server) -> None:
    now = engine.running(server)
    server.ready.unlink(missing_ok=True)
    (server.run / engine.RUNNING).unlink(missing_ok=True)
    door.shut(server)
    survived(server)
    if now and now.node == "head":
        _stop_workers(engine.served(now))
    elif now and now.node == "worker":
        with suppress(Problem):  # the box is shutting down
            systemd.systemctl("stop", "--no-block", server.unit)  # or systemd would start it again, alone


def warm_up(this_start: engine.Running, say: Say) -> None:
    """The last part of a start: a long prompt compiles the large kernels, and takes the most memory."""
    served = engine.served(this_start)
    try:
        gate.warm_up(served, say)
    finally:
        if engine.still_runs(this_start):
            survived(this_start.server)
            workers.tell(served, lambda worker: worker.survived())


def await_warm_up(this_start: engine.Running) -> None:
    while state.load(this_start.server).starting and engine.still_runs(this_start):
        time.sleep(1)


def survived(server: Server) -> None:
    """This start is over and the box is still up, so a later power cut is not the release's fault."""
    with state.edit(server) as server_state:
        server_state.starting = None


def shield(main: Release | None) -> None:
    """One set of rules covers all engines, and only the main one's release makes exceptions."""
    faces_people = main and not (main.is_behind_the_door or main.node == "worker" or paths.HTTPS_ONLY.exists())
    open_port = urlsplit(main.url).port if main and faces_people else None
    firewall.shield(open_port, sorted({*main.addresses, *cluster.link().others}) if main and main.node else [])


def await_memory(chosen: Release) -> None:
    """An engine's memory comes back long after its port closes, and starting on top of it freezes the box."""
    deadline = time.monotonic() + MEMORY_WAIT_SECONDS
    while refusal := chosen.memory.refusal(*machine.total_and_available()):
        if time.monotonic() > deadline:
            raise Problem(f"{refusal} If no process holds that memory, reboot.")
        time.sleep(0.5)


def _choose(server: Server) -> Release:
    readable = {each.id: each for each in releases.all_readable(server)}
    with state.edit(server) as server_state:  # which stores what a reboot has blocked
        chosen = releases.load(server, release_to_start(server_state, releases.current_id(server), readable))
        if server_state.good and (wanted := server_state.good[0]) not in readable:
            server_state.note(state.now(), f"The manifest of {wanted} is damaged, so {chosen.id} starts.")
    reports = workers.ask(chosen, lambda worker: worker.report()).values()
    if not (blocked_on_workers := {each for report in reports for each in report.blocked}):
        return chosen
    startable = [each.id for each in readable.values() if not (each.node and each.id in blocked_on_workers)]
    return releases.load(server, release_to_start(server_state, chosen.id, startable))
