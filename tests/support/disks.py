"""Disks with the packages and a runtime on them, so that tests of later steps need not install those again."""

import hashlib
import platform
import shutil
import subprocess
from contextlib import suppress

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import downloads, image, scene
from rehearsal.cache import CACHE, exclusively
from roles.base import packages
from sparkwright.release import locks
from tests.support.vllm import OLDEST


def with_runtime(version, new_box):
    inputs = [locks.SHIPPED / "tools.txt", locks.SHIPPED / locks.name(version, platform.machine())]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs) + f"{image.BASE}{packages.ALL}".encode())
    name = f"installed-{version}"
    disk = CACHE / f"{name}-{digest.hexdigest()[:12]}"
    with exclusively(name):
        if not disk.exists():
            for outdated in CACHE.glob(f"{name}-*"):
                shutil.rmtree(outdated)
            box = new_box(f"installing-{version}")
            _install(box, version)
            box.guest.kill()
            if version == OLDEST:  # the rehearsal's
                downloads.keep(box.guest)
            box.guest.disk.rename(disk)
    return disk


def copy(guest, folder):
    """Of an idle guest, which goes on running. If another worker has made the copy meanwhile, that one stays."""
    draft = folder.with_name(guest.name)
    subprocess.run(["cp", "--archive", guest.disk, draft], check=True)
    for journal in draft.glob("var/log/journal/*"):
        shutil.rmtree(journal)
    with suppress(OSError):
        draft.rename(folder)


def restore(guest, folder):
    guest.folder.mkdir(parents=True)
    subprocess.run(["cp", "--archive", folder, guest.disk], check=True)


def _install(box, version):
    """A deploy that ends before the engine starts, with all that it recorded taken away."""
    scene.place_standin(box.guest)
    box.deploy(spark_vllm_version=version, spark_extra_args="--stop-here").exits(1, "vLLM rejects the command line")
    box.sh(f"systemctl stop {paths.SENTINEL_UNIT}; rm {MAIN.state_copy} {paths.WHEEL_SOURCE}")
    box.sh(f"rm -r {MAIN.state} {MAIN.releases} {paths.CHECKPOINT_RECORDS} {paths.KEYS} {scene.MODEL}")
    box.sh(f"rm -r /var/log/journal/* {paths.OWNER_KEY} {paths.CHECKS_KEY}")
