"""The checkpoints that a release needs: the model's, and its drafter's if it has one."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from host.contract.servers import MAIN, Server
from sparkwright import KIT
from sparkwright.settings import Settings

DRAFTERS_SETTINGS = {"spark_model": "spark_draft_model", "spark_model_revision": "spark_draft_revision"}


@dataclass(frozen=True)
class Source:
    part: Literal["checkpoint", "drafter"]  # its name in a manifest
    model: str
    revision: str
    server: Server = MAIN

    @property
    def folder(self) -> str:
        """In a bundle."""
        return self.part if self.server.is_main else f"{self.part}-{self.server.name}"

    @property
    def is_directory(self) -> bool:
        return self.model.startswith("/")

    @property
    def repository(self) -> str:
        """Its folder among the host's checkpoints."""
        return f"models--{self.model.replace('/', '--')}"

    @property
    def pinned(self) -> dict[str, Any] | None:
        """The size and hash of each file, if the kit ships them."""
        pins = (json.loads(path.read_bytes()) for path in (KIT / "files/checkpoints").glob("*.json"))
        wanted = (self.model, self.revision)
        return next((pin["files"] for pin in pins if (pin["model"], pin["revision"]) == wanted), None)

    @property
    def pinned_bytes(self) -> int:
        return sum(file["size"] for file in (self.pinned or {}).values())

    def reworded(self, problem: object) -> str:
        """The hub client's remedies name the model's settings, whichever checkpoint it was asked for."""
        names = DRAFTERS_SETTINGS if self.part == "drafter" else {}
        text = re.sub(r"(?<= )spark_\w+", lambda found: names.get(found[0], found[0]), str(problem))
        return text if self.server.is_main else f"For the recipe {self.server.name}: {text}"


def model(settings: Settings) -> Source:
    return Source("checkpoint", settings.model, settings.model_revision)


def drafter(settings: Settings) -> Source | None:
    if settings.draft_model and settings.speculative_tokens:
        return Source("drafter", settings.draft_model, settings.draft_revision)
    return None


def of(settings: Settings, server: Server = MAIN) -> list[Source]:
    return [replace(source, server=server) for source in (model(settings), drafter(settings)) if source]


def of_all(servers: Mapping[Server, Settings]) -> list[Source]:
    return [source for server, settings in servers.items() for source in of(settings, server)]
