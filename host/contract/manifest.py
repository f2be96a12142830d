"""A release's manifest, which holds every input and so gives the release its id."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from .memory import Demand
from .tasks import Task

MANIFEST = "manifest.json"
TEMPLATE = "chat_template.jinja"
UNIT = "sparkwright-vllm.service"
SETTINGS = "settings.json"  # what the inventory said, for `plan`; no part of the id
NODE_ADDRESS = "VLLM_HOST_IP"  # the variable that holds a node's address on its cluster's link
# Of a checkpoint's folders, only those of sentence-transformers count. Without them an embedder's vectors are wrong.
MODULE_FILE = r"\d+_\w+/(?:config\.json|model\.safetensors|pytorch_model\.bin)"


@dataclass(frozen=True)
class Checkpoint:
    model: str
    commit: str | None  # None for a directory of the user's
    path: str
    files: dict[str, str]  # the sha256 of each
    weight_bytes: int


@dataclass(frozen=True)
class CommandLine:
    arguments: list[str]  # what follows `vllm serve`
    environment: dict[str, str]


@dataclass(frozen=True)
class Manifest(CommandLine):
    engine: str  # an id, equal for releases that differ only in what a running engine can take up
    runtime: str
    checkpoint: Checkpoint
    nodes: dict[str, CommandLine]  # what each node of a cluster adds to the line. The keys only sort them by rank
    secret_environment: list[str]
    model: str
    gate: list[str]
    memory: Demand
    start_timeout: int
    stall_timeout: int
    files: dict[str, str]  # the sha256 of each other file of the release
    drafter: Checkpoint | None = field(default=None, kw_only=True)  # stored only if there is one
    task: Task = field(default="chat", kw_only=True)
    url: str = field(default="", kw_only=True)  # stored only by kits from before the door, whose engines faced people

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [self.checkpoint, self.drafter] if self.drafter else [self.checkpoint]

    @property
    def addresses(self) -> list[str]:
        """Of a cluster's nodes, by rank."""
        return [line.environment.get(NODE_ADDRESS, "") for line in self.nodes.values()]


def id_of(text: str) -> str:
    """The id of a manifest, a lock or a key."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def secrets_id(variables: Mapping[str, str]) -> str:
    return id_of(json.dumps(variables, sort_keys=True))
