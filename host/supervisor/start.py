"""What the engine's unit runs before, as and after the server. Every start passes here, boot included."""

import os
import time
from contextlib import suppress

from . import engine, firewall, gate, machine, memory, paths, peer, release, routing, state, store, systemd
from .errors import Problem
from .progress import Say

MEMORY_WAIT_SECONDS = 120
ORDER = paths.RUN / "order.json"  # on a cluster's worker: the one start that the head has asked for


def before() -> None:
    invocation, order = os.environ["INVOCATION_ID"], store.read(ORDER) or {}
    ORDER.unlink(missing_ok=True)
    try:
        chosen = release.load(order["release"]) if order else _choose()
        if chosen.node == "worker" and not order:
            raise Problem("Only its head starts a cluster's worker.")
        store.link(paths.CURRENT, chosen.folder)
        await_memory(chosen)
        firewall.shield(chosen)
        if chosen.node == "head":
            activating = state.load().pending is not None
            peer.call(
                "join", 2 * MEMORY_WAIT_SECONDS, release_id=chosen.id, invocation=invocation, activating=activating
            )
    except Problem as problem:
        state.note(f"The engine was not started. {problem}")
        raise
    release.own(chosen.compile_cache)
    memory.drop_page_cache()
    with state.edit() as host_state:
        host_state.starting = {"release": chosen.id, "boot_id": machine.boot_id()}
    record = {"release": chosen.id, "started_from": chosen.id, "invocation": invocation, "node": chosen.node}
    store.write(engine.RUNNING, record | order)


def become_server() -> None:
    """Arguments go straight from the manifest to exec, so neither a shell nor systemd reads a user's text."""
    current = release.load(paths.CURRENT.readlink().name)
    os.chdir(current.folder)
    vllm = str(current.bin / "vllm")
    environment = current.process_environment() | {"SPARKWRIGHT_GUARD_CONFIG": str(paths.CURRENT / "guard.json")}
    os.execve(vllm, [vllm, "serve", *current.arguments], environment)


def run_in(release_id: str, *command: str) -> None:
    """Becomes a command in a release's environment, which may hold secrets and so cannot be handed to systemd."""
    os.execvpe(command[0], command, release.load(release_id).process_environment())


def stop_by_hand(by: str) -> None:
    """Frees the GPU until the next activation, through reboots too."""
    with state.edit() as host_state:
        if pending := host_state.pending:
            raise Problem(f"{pending.by} is activating {pending.release}. Wait for it: `sparkwright status`.")
        host_state.stopped = {"by": by, "at": state.now()}
    systemd.systemctl("stop", paths.VERIFY_UNIT)
    routing.withdraw()
    systemd.systemctl("disable", "--now", paths.ENGINE_UNIT)
    systemd.forget_failures(paths.ENGINE_UNIT)


def after() -> None:
    node = engine.record().get("node")
    paths.READY.unlink(missing_ok=True)
    engine.RUNNING.unlink(missing_ok=True)
    survived()
    if node == "head":
        peer.tell("leave", 45)
    elif node == "worker":
        with suppress(Problem):  # the box is shutting down
            systemd.systemctl("stop", "--no-block", paths.ENGINE_UNIT)  # or systemd would start it again, alone


def warm_up(started: release.Release, say: Say) -> None:
    """The last part of a start: a long prompt compiles the large kernels, and takes the most memory."""
    this_start = engine.running()
    try:
        gate.warm_up(started, say)
    finally:
        if engine.running() == this_start:
            survived()
            if started.node:
                peer.tell("survived")


def survived() -> None:
    """This start is over and the box is still up, so a later power cut is not the release's fault."""
    with state.edit() as host_state:
        host_state.starting = None


def await_memory(chosen: release.Release) -> None:
    """An engine's memory comes back long after its port closes, and starting on top of it freezes the box."""
    deadline = time.monotonic() + MEMORY_WAIT_SECONDS
    while refusal := chosen.demand.refusal(*memory.total_and_available()):
        if time.monotonic() > deadline:
            raise Problem(f"{refusal} If no process holds that memory, reboot.")
        time.sleep(0.5)


def _choose() -> release.Release:
    """Only an activation may start an unproven release."""
    with state.edit() as host_state:
        pending = host_state.pending
        if pending and pending.phase == "starting":
            return release.load(paths.CURRENT.readlink().name)
    for trusted in (release.load(good) for good in host_state.good if good not in host_state.blocked):
        if trusted.node != "head" or trusted.id not in peer.call("report")["blocked"]:
            return trusted
    raise Problem("No verified release may start by itself. Run `sparkwright deploy` or `sparkwright rollback`.")
