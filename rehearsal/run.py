"""Boots disposable hosts, deploys to them, prints their reports and removes them."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from host.contract.memory import GIB, gib
from host.contract.servers import MAIN
from rehearsal import downloads, image, scene
from rehearsal.cache import CACHE
from rehearsal.guest import Guest
from sparkwright.errors import BadInput, Failure

FOLDER = Path(".rehearsal")
NAMES = FOLDER / "hosts"
DISK_PER_HOST = 13 * GIB
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
ANNOUNCEMENT = f"""\
This rehearsal runs the real deploy on a disposable Debian host, with the real vLLM wheel on the CPU.
It needs Linux, root or sudo, and for each host {gib(DISK_PER_HOST)} of disk, 4 GiB of memory and 4 GB of downloads.
It installs these with apt if they are missing: {", ".join(image.TOOLS.values())}.
It proves nothing about CUDA, aarch64, DGX OS or Qwen's answers: the model is a scripted stand-in.
"""


def take_down() -> int:
    _become_root()
    _clean_up()
    return 0


def rehearse(hosts: int, keep: bool) -> int:
    if "SPARKWRIGHT_ANNOUNCED" not in os.environ:
        print(ANNOUNCEMENT, file=sys.stderr)
    _become_root()
    if FOLDER.exists():
        raise BadInput(f"{FOLDER} is here from an earlier rehearsal. Remove its hosts: sparkwright rehearse --down")
    CACHE.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(CACHE).free) < hosts * DISK_PER_HOST:
        raise Failure(f"{CACHE} has only {gib(free)} free. Free some space, or set XDG_CACHE_HOME.")

    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    kept = False
    try:
        status = _rehearse([f"rehearsal-{os.getpid()}-{number + 1}" for number in range(hosts)])
        kept = keep
    finally:
        if not kept:
            _clean_up()
    if keep:
        kit = f"sudo {shlex.quote(sys.executable)} -m sparkwright" if "SUDO_USER" in os.environ else "sparkwright"
        print(f"The hosts are up, and only root can reach them. Try: {kit} status -i {FOLDER}/inventory")
        print("`sparkwright rehearse --down` removes them.")
    return status


def _rehearse(names: list[str]) -> int:
    began = time.monotonic()
    image.build()
    FOLDER.mkdir()
    NAMES.write_text("\n".join(names))
    guests = [Guest(name, downloads.layers()) for name in names]
    for guest in guests:
        guest.up()
        scene.place_standin(guest, scene.MODEL, f"--context={scene.AGENT_CONTEXT}", answer=scene.GO_ANSWER)
    inventory = (FOLDER / "inventory").resolve()
    scene.write_inventory(inventory, guests, spark_max_model_len=scene.AGENT_CONTEXT)
    status = subprocess.run([sys.executable, "-m", "sparkwright", "deploy", "-i", inventory]).returncode
    if status == 0:
        downloads.keep(guests[0])
    for guest in guests:
        _print_report(guest)
    print(f"\nThe rehearsal {'FAILED' if status else 'passed'} in {time.monotonic() - began:.0f} s.")
    return int(status != 0)


def _print_report(guest: Guest) -> None:
    if text := guest.ssh(f"cat $(ls {MAIN.reports}/2*.json | tail -n 1)").stdout:
        report = json.loads(text)
        print(f"\nReport from {guest.name}, model {report['model']} (scripted: it says nothing about Qwen's answers)")
        for check in report["checks"]:
            print(f"  {check['status']:4}  {check['name']:8} {check['detail']}")


def _become_root() -> None:
    if sys.platform != "linux":
        raise Failure("The rehearsal needs Linux.")
    if os.geteuid() != 0:
        if not shutil.which("sudo"):
            raise Failure("The rehearsal needs root or sudo.")
        os.environ["SPARKWRIGHT_ANNOUNCED"] = "1"
        # sudo would drop this machine's package settings.
        os.execvp("sudo", ["sudo", "-H", "--preserve-env", sys.executable, "-B", "-m", "sparkwright", *sys.argv[1:]])


def _clean_up() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not leave a host behind
    for name in re.findall(r"rehearsal-\d+-\d+", NAMES.read_text() if NAMES.exists() else ""):
        print(f"Removing {name}, which can take a minute...", file=sys.stderr)
        Guest(name).down()
    shutil.rmtree(FOLDER, ignore_errors=True)
