"""The first deploy: its install against pip's, and the whole against the sum of what it must wait for."""

import shlex
import time
from pathlib import Path
from typing import Any

from rehearsal import scene
from roles.base import packages


def parts(box: Any) -> tuple[float, float, float]:
    """Seconds for the system packages, pip's install and ours, one after the other on a bare host."""
    began = time.monotonic()
    apt = "DEBIAN_FRONTEND=noninteractive apt-get"
    box.sh(f"{apt} update; {apt} install --yes --no-install-recommends {' '.join(packages.ALL)}")
    system = time.monotonic() - began

    settings = scene.settings()
    box.sh("cat >/run/cas.pem", Path(str(settings["spark_ca_bundle"])).read_bytes())
    flags = {"--cert": "/run/cas.pem", "--index-url": settings.get("spark_index_url")}
    flags["--proxy"] = settings.get("spark_proxy")
    options = shlex.join(f"{flag}={value}" for flag, value in flags.items() if value)
    began = time.monotonic()
    box.sh(f"export TMPDIR=/var/tmp; python3 -m venv /opt/pip; /opt/pip/bin/pip install {options} vllm==0.27.1")
    pip = time.monotonic() - began
    box.sh("rm -rf /opt/pip /root/.cache; sync")

    scene.place_standin(box.guest)
    box.configure(spark_extra_args="--stop-here")
    run = box.sparkwright("deploy", "-v").says("uv and the hub client")
    began = time.monotonic()
    run.says("Template, flags, guard and checks")
    ours = time.monotonic() - began
    run.exits(1, "vLLM rejects the command line")
    return system, pip, ours


def bare_to_verified(box: Any) -> tuple[float, float]:
    """Seconds for the whole deploy, and for the engine's start and the checks within it."""
    box.configure()
    began = time.monotonic()
    run = box.sparkwright("deploy", "-v").says("Starting release")
    starting = time.monotonic()
    run.says("Prune old releases")
    engine_and_checks = time.monotonic() - starting
    run.exits(0, "Downloading padding.dat")
    return time.monotonic() - began, engine_and_checks
