"""Keeps uv's downloads from one guest for later ones, as a disk layer. The install itself runs on each."""

import hashlib
import platform
import shutil
import subprocess
from pathlib import Path

from host.contract import paths
from sparkwright.release import locks

from . import image
from .cache import CACHE, exclusively
from .guest import Guest

_INPUTS = (locks.SHIPPED / locks.name("0.27.1", platform.machine())).read_text("utf-8") + locks.tools() + image.SUITE
LAYER = CACHE / f"downloads-{hashlib.sha256(_INPUTS.encode()).hexdigest()[:12]}"
INSIDE = paths.UV_CACHE.relative_to("/")


def layers() -> list[Path]:
    return [LAYER] if LAYER.exists() else []


def keep(guest: Guest) -> None:
    """From a guest that started with no layer and has finished its install. Hard links make it quick."""
    with exclusively("downloads"):
        if LAYER.exists():
            return
        for outdated in CACHE.glob("downloads-*"):
            shutil.rmtree(outdated)
        draft = LAYER.with_suffix(".new")
        (draft / INSIDE).parent.mkdir(parents=True)
        subprocess.run(["cp", "--archive", "--link", guest.disk / INSIDE, draft / INSIDE], check=True)
        subprocess.run(["chmod", "755", *(draft / folder for folder in INSIDE.parents)], check=True)
        draft.rename(LAYER)
