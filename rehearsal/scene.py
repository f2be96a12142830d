"""Prepares a deploy: the stand-in model on a guest, and an inventory that points at guests."""

import os
import shlex
import shutil
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml
from uv import find_uv_bin

from host.contract.memory import GIB
from host.system.machine import total_and_available
from sparkwright import KIT
from sparkwright.errors import Failure
from sparkwright.release import locks

from . import image
from .guest import Guest

MODEL = "/srv/stand-in-not-qwen"  # the name under which it is served, and so in every report
ANSWER = "This answer is scripted: the stand-in model proves the deployment, and nothing about Qwen."
GO_ANSWER = f"{ANSWER}\n\n```go\n{(KIT / 'rehearsal/cache.go').read_text('utf-8')}```\n"  # one that go_build accepts
# As on a Spark. A coding agent's first prompt alone is up to 70,000 tokens to the stand-in, which reads bytes.
AGENT_CONTEXT = 262144


def place_standin(guest: Guest, path: str = MODEL, *flags: str, answer: str = ANSWER) -> None:
    pins = (locks.SHIPPED / locks.name("0.27.1", "x86_64")).read_text("utf-8").split()
    needs = [f"--with={pin}" for pin in pins if pin.startswith(("numpy==", "safetensors==", "tokenizers=="))]
    with tempfile.TemporaryDirectory() as folder:
        python = [find_uv_bin(), "run", "--quiet", "--isolated", "--no-project", "--python", sys.executable, *needs]
        made = subprocess.run([*python, "-m", "rehearsal.standin", folder, f"--answer={answer}", *flags], cwd=KIT)
        if made.returncode:
            raise Failure("Could not make the stand-in model. Check that this machine reaches its package index.")
        archive = subprocess.run(["tar", "-c", "--mode=a+rX", "."], cwd=folder, capture_output=True, check=True).stdout
    guest.ssh(f"sudo mkdir -p {shlex.quote(path)} && sudo tar -xC {shlex.quote(path)}", archive).check_returncode()


def settings() -> dict[str, object]:
    """For a small CPU host. The package settings are this machine's own."""
    chosen = {
        "spark_platform": "cpu",
        "spark_model": MODEL,
        "spark_max_model_len": 32768,
        "spark_speculative_method": "ngram",  # the stand-in has no MTP head
        "spark_thinking_budget": {"low": 128, "medium": 256, "high": 512, "xhigh": 1024},
        "spark_memory_fraction": round(1.5 * GIB / total_and_available()[0], 3),
        "spark_index_url": os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("PIP_INDEX_URL"),
        "spark_proxy": os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY"),
        "spark_hf_endpoint": os.environ.get("HF_ENDPOINT"),
        "spark_ca_bundle": ssl.get_default_verify_paths().cafile,
    }
    return {name: value for name, value in chosen.items() if value is not None}


def write_inventory(folder: Path, guests: Sequence[Guest], **overrides: object) -> None:
    hosts = {
        guest.name: {
            "ansible_host": "127.0.0.1",
            "ansible_port": guest.port,
            "ansible_user": image.USER,
            "ansible_ssh_private_key_file": str(image.KEY),
            "ssh_config_file": str(guest.ssh_config),
            "ssh_known_hosts_file": str(guest.folder / "known_hosts"),
        }
        for guest in guests
    }
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "group_vars").mkdir(parents=True)
    (folder / "hosts.yml").write_text(yaml.safe_dump({"sparks": {"hosts": hosts}}), "utf-8")
    (folder / "group_vars/all.yml").write_text(yaml.safe_dump(settings() | overrides), "utf-8")
