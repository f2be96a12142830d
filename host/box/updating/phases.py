"""The work of each phase of an update. contract/decisions/updating.py says which comes next."""

import math
import platform
import shutil
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from host.contract import paths
from host.contract.calls import Node
from host.contract.decisions.judging_updates import newest_kernel
from host.contract.decisions.updating import failed_checks, has_rebooted, may_reboot_unplanned
from host.contract.errors import Problem
from host.contract.memory import GIB, gib
from host.contract.updates import Phase, Update
from host.records import cluster, servers, state
from host.records.progress import Progress
from host.server import draining, engine
from host.system import apt, firmware, machine, node_calls, packages, systemd

from . import proving, way_back

POLL_SECONDS = 1
SHUTDOWN_SECONDS = 600
WORKER_SILENCE_SECONDS = 45 * 60  # its firmware may keep it dark for 25 minutes
WHILE_DOWN_SECONDS = 600  # for another program's apt
ROOM_BYTES = 2 * GIB


def progress() -> Progress:
    return Progress(paths.UPDATE, "update")


def say(text: str) -> None:
    with suppress(OSError):  # a full disk must not stop dpkg half-way
        progress().say(text)


def baseline(_: Update) -> None:
    for server in proving.in_service():
        if not proving.answers(server):
            say(f"The server {server.name} does not answer, so it gets no new baseline")
        elif not proving.has_a_baseline(server):
            say(f"Verifying the server {server.name}, for a baseline")
            if failed := failed_checks(proving.verify(server, say)):
                remedy = "Mend that first, or run `sparkwright stop` to update with no checks."
                raise Problem("\n".join([f"The server {server.name} fails before the update.", *failed, remedy]))


def downloading(update: Update) -> None:
    _await_apt()
    say("Downloading; nothing is stopped yet")
    apt.download(say)
    way_back.keep(update, say)
    if (free := shutil.disk_usage(paths.VAR).free) < ROOM_BYTES:
        way_back.discard(update)
        apt.run("apt-get", "clean")
        raise Problem(
            f"Only {gib(free)} was free after the download, too little to install in. See `sparkwright disk`."
        )
    _await_workers(update)
    _await_apt()


def stopping(update: Update) -> None:
    say("Letting running replies end. New requests wait")
    on_this_box = servers.on_this_box()
    systemd.systemctl("stop", *(server.verify_unit for server in on_this_box))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda server: draining.drain(server, say), on_this_box))
    for server in on_this_box:
        engine.stop(server)
    _await_workers(update)
    for worker in _workers(update).values():
        worker.go_on_updating()


def installing(update: Update) -> None:
    for server in servers.on_this_box():
        with state.edit(server) as server_state:
            server_state.outdate_verdicts()
    _await_apt(WHILE_DOWN_SECONDS)
    say("Installing")
    apt.upgrade(say)
    kernel = newest_kernel(packages.by_apts_names())
    if apt.REBOOT_REQUIRED.exists() and not update.reboots:
        update.reboots = may_reboot_unplanned(platform.release(), kernel)
        if not update.reboots:
            say(f"A package asks for a reboot, which would start kernel {kernel}. Run this again to have that judged")
    if update.reboots and machine.driver() != "none" and kernel:
        _require_a_module(kernel)


def flashing(_: Update) -> None:
    say("Staging the firmware. The next boot writes it, and may leave the box dark for 25 minutes: keep its power on")
    firmware.stage()


def rebooting(update: Update) -> None:
    if not has_rebooted(update, machine.boot_id()):
        say("Rebooting")
        systemd.systemctl("reboot", "--check-inhibitors=no")
        time.sleep(SHUTDOWN_SECONDS)
        raise Problem("The box did not go down for its reboot. Reboot it by hand.")


def starting(update: Update) -> None:
    failures = []
    try:
        _await_workers(update)
    except Problem as problem:
        failures.append(str(problem))
    for server in (wanted := proving.in_service()):
        say(f"Starting the server {server.name}. Its door opens when it has passed its gate")
        proving.start(server)
    failures += filter(None, map(proving.await_gate, wanted))
    if failures:
        raise Problem("\n".join(failures))


def verifying(update: Update) -> None:
    failures = []
    for server in proving.in_service():
        say(f"Verifying the server {server.name} against its baseline")
        update.reports[server.name] = report = proving.verify(server, say)
        failures += [f"The server {server.name} fails. {line}" for line in failed_checks(report)]
    if failures:
        raise Problem("\n".join(failures))


BY_NAME: dict[Phase, Callable[[Update], None]] = {
    "baseline": baseline,
    "downloading": downloading,
    "stopping": stopping,
    "installing": installing,
    "flashing": flashing,
    "rebooting": rebooting,
    "starting": starting,
    "verifying": verifying,
}


def _await_apt(seconds: float = math.inf) -> None:
    deadline = time.monotonic() + seconds
    if packages.are_being_changed():
        say("Waiting for apt, which another program is using")
    while packages.are_being_changed():
        if time.monotonic() > deadline:
            raise Problem(f"Another program has held apt for {seconds / 60:.0f} minutes. End it, and run this again.")
        time.sleep(POLL_SECONDS)


def _require_a_module(kernel: str) -> None:
    """The plan cannot tell whether DKMS will build one."""
    if subprocess.run(["modinfo", "-k", kernel, "nvidia"], capture_output=True).returncode:
        raise Problem(f"Kernel {kernel} has no NVIDIA module, so the box was not rebooted: it would lose its GPU.")


def _workers(update: Update) -> dict[str, Node]:
    """Those that this host takes through the update, by their addresses."""
    link = cluster.link()
    return {address: node_calls.caller(link, address) for address in link.others if update.node == "head"}


def _await_workers(update: Update) -> None:
    for address, worker in _workers(update).items():
        _await_worker(update, address, worker)


def _await_worker(ours: Update, address: str, worker: Node) -> None:
    """Until it is ready to install, or has ended."""
    last_heard, told = time.monotonic(), None
    while True:
        try:
            theirs, last_heard = worker.latest_update(), time.monotonic()
        except Problem:
            if time.monotonic() - last_heard > WORKER_SILENCE_SECONDS:
                raise
        else:
            if theirs is None or theirs.by != ours.by:
                raise Problem(f"The worker {address} has no record of this update. Run this again.")
            if theirs.failure:
                raise Problem(f"On the worker {address}: {theirs.failure}")
            if not theirs.is_under_way:
                return
            if theirs.phase != told:
                say(f"Waiting for the worker {address}, which is in phase '{(told := theirs.phase)}'")
        time.sleep(POLL_SECONDS)
