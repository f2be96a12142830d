"""What a host is to run: its settings, and the kit's files that they select."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from host.installer.environments import lock_id
from sparkwright import KIT, locks
from sparkwright.bundle import manifest
from sparkwright.inventory import Target
from sparkwright.settings import Settings


@dataclass(frozen=True)
class Plan:
    settings: Settings
    lock: str
    pinned_files: dict[str, Any] | None  # shipped sizes and hashes of the checkpoint

    @property
    def bundle(self) -> manifest.Bundle | None:
        return manifest.read(self.settings.bundle) if self.settings.bundle else None

    @property
    def runtime(self) -> str:
        return lock_id(self.lock)


def make_plan(target: Target, architecture: str) -> Plan | None:
    """None if there is no lock for this architecture."""
    settings = target.settings
    lock = locks.find(settings.vllm_version, architecture, target.folder)
    pins = map(json.loads, map(Path.read_bytes, (KIT / "files/checkpoints").glob("*.json")))
    wanted = (settings.model, settings.model_revision)
    pinned = next((pin["files"] for pin in pins if (pin["model"], pin["revision"]) == wanted), None)
    return Plan(settings, lock.read_text("utf-8-sig"), pinned) if lock else None
