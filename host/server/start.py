"""What the engine's unit runs before, as and after the server. Every start passes here, boot included."""

import os
import time
from contextlib import suppress

from host.contract import paths
from host.contract.decisions.starting import release_to_start
from host.contract.errors import Problem
from host.contract.state import Start
from host.contract.wording import Say
from host.records import releases, state, store
from host.records.releases import Release
from host.system import firewall, machine, packages, systemd

from . import engine, gate, peer

MEMORY_WAIT_SECONDS = 120
ORDER = paths.RUN / "order.json"  # on a cluster's worker: the head's start, which the next one here joins


def before() -> None:
    invocation, order = os.environ["INVOCATION_ID"], store.read(ORDER, engine.Running)
    ORDER.unlink(missing_ok=True)
    try:
        chosen = releases.load(order.release) if order else _choose()
        if chosen.node == "worker" and not order:
            raise Problem("Only its head starts a cluster's worker.")
        releases.make_current(chosen)
        await_memory(chosen)
        shield(chosen)
        if chosen.node == "head":
            activating = state.load().pending is not None
            peer.ask(2 * MEMORY_WAIT_SECONDS).join(release_id=chosen.id, invocation=invocation, activating=activating)
    except Problem as problem:
        with state.edit() as host_state:
            host_state.refusal = str(problem)
            host_state.note(state.now(), f"The engine was not started. {problem}")
        raise
    chosen.make_compile_cache()
    machine.drop_page_cache()
    with state.edit() as host_state:
        host_state.begin_start(Start(chosen.id, machine.boot_id()), packages.under_the_engine())
    joined = order.invocation if order else None
    engine.announce(engine.Running(chosen.id, invocation, chosen.id, chosen.node, joined), chosen)


def become_server() -> None:
    """Arguments go straight from the manifest to exec, so neither a shell nor systemd reads a user's text."""
    current = releases.load(paths.CURRENT_THIS_BOOT.readlink().name)
    os.chdir(current.folder)
    vllm = str(current.bin / "vllm")
    environment = current.process_environment()
    environment["SPARKWRIGHT_GUARD_CONFIG"] = str(paths.CURRENT_THIS_BOOT / "guard.json")
    environment["RUNTIME_DIRECTORY"] = str(paths.GUARD_NOTES)  # for the guard's notes on deaths, and its usage
    os.execve(vllm, [vllm, "serve", *current.arguments], environment)


def run_in(release_id: str, *command: str) -> None:
    """Becomes a command in a release's environment, which may hold secrets and so cannot be handed to systemd."""
    os.execvpe(command[0], command, releases.load(release_id).process_environment())


def after() -> None:
    now = engine.running()
    paths.READY.unlink(missing_ok=True)
    engine.RUNNING.unlink(missing_ok=True)
    survived()
    if now and now.node == "head":
        peer.tell(45).leave()
    elif now and now.node == "worker":
        with suppress(Problem):  # the box is shutting down
            systemd.systemctl("stop", "--no-block", paths.ENGINE_UNIT)  # or systemd would start it again, alone


def warm_up(started: Release, say: Say) -> None:
    """The last part of a start: a long prompt compiles the large kernels, and takes the most memory."""
    this_start = engine.running()
    try:
        gate.warm_up(started, say)
    finally:
        if engine.running() == this_start:
            survived()
            if started.node:
                peer.tell().survived()


def await_warm_up(this_start: engine.Running) -> None:
    while state.load().starting and engine.running() == this_start:
        time.sleep(1)


def survived() -> None:
    """This start is over and the box is still up, so a later power cut is not the release's fault."""
    with state.edit() as host_state:
        host_state.starting = None


def shield(served: Release) -> None:
    firewall.shield(None if served.node == "worker" else served.port, served.node and releases.link().peer)


def await_memory(chosen: Release) -> None:
    """An engine's memory comes back long after its port closes, and starting on top of it freezes the box."""
    deadline = time.monotonic() + MEMORY_WAIT_SECONDS
    while refusal := chosen.memory.refusal(*machine.total_and_available()):
        if time.monotonic() > deadline:
            raise Problem(f"{refusal} If no process holds that memory, reboot.")
        time.sleep(0.5)


def _choose() -> Release:
    readable = {each.id: each for each in releases.all_readable()}
    with state.edit() as host_state:  # which stores what a reboot has blocked
        chosen = releases.load(release_to_start(host_state, releases.current_id(), readable))
        if host_state.good and host_state.good[0] not in readable:
            host_state.note(state.now(), f"The manifest of {host_state.good[0]} is damaged, so {chosen.id} starts.")
    if chosen.node != "head":
        return chosen
    blocked_on_worker = peer.ask().report().blocked
    startable = [each.id for each in readable.values() if not (each.node and each.id in blocked_on_worker)]
    return releases.load(release_to_start(host_state, chosen.id, startable))
