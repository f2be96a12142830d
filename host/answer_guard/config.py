"""The guard's settings, read from the JSON file that SPARKWRIGHT_GUARD_CONFIG names."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from host.contract.tasks import ROUTES

VARIABLE = "SPARKWRIGHT_GUARD_CONFIG"
OFFERED_VARIABLE = "SPARKWRIGHT_OFFERED_CONFIG"  # where people's differs from the checks', until a gate has passed
EFFORTS = ("low", "medium", "high", "xhigh")
REPAIRS = ("budget", "rescue", "stop_strings", "thinking_off")
# The values for a file that predates them.
LATER_KEYS: dict[str, Any] = {
    "max_images": 4,
    "share_prefix_cache": False,
    "server": "main",
    "task": "chat",
    "models_file": "",
}


class CannotGuardError(Exception):
    """A reason why the server must not start."""


def expect(holds: object, what: str) -> None:
    if not holds:
        raise CannotGuardError(f"this vLLM is not as the guard expects: {what}. Deploy a vLLM version that it supports")


@dataclass
class Config:
    budgets: dict[str, int]
    repairs: list[str]
    keys_file: str
    ready_file: str
    public_metrics: bool
    max_body_bytes: int
    media_domains: list[str]
    max_images: int
    share_prefix_cache: bool
    server: str = "main"
    task: str = "chat"
    models_file: str = ""


def is_budget(value: object) -> bool:
    return type(value) is int and value >= -1


RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "format": (lambda value: value == 1, "1"),
    "budgets": (
        lambda value: isinstance(value, dict) and all(is_budget(value.get(effort)) for effort in EFFORTS),
        f"an object with a number of tokens, or -1, for each of {', '.join(EFFORTS)}",
    ),
    "repairs": (
        lambda value: isinstance(value, list) and all(repair in REPAIRS for repair in value),
        f"a list drawn from {', '.join(REPAIRS)}",
    ),
    "keys_file": (lambda value: isinstance(value, str) and bool(value), "the path of the file that holds the API keys"),
    "ready_file": (lambda value: isinstance(value, str) and bool(value), "the path of the file that /ready looks for"),
    "public_metrics": (lambda value: isinstance(value, bool), "true or false"),
    "max_body_bytes": (lambda value: type(value) is int and value > 0, "a number of bytes above 0"),
    "media_domains": (
        lambda value: isinstance(value, list) and all(isinstance(domain, str) and domain for domain in value),
        "a list of host names",
    ),
    "max_images": (lambda value: type(value) is int and value >= 0, "a number of images, 0 or more"),
    "share_prefix_cache": (lambda value: isinstance(value, bool), "true or false"),
    "server": (lambda value: isinstance(value, str), "this server's name"),
    "task": (lambda value: value in tuple(ROUTES), f"one of {', '.join(ROUTES)}"),
    "models_file": (lambda value: isinstance(value, str), "the path of the file that lists the box's models"),
}


class FollowedConfig:
    """A deploy changes budgets, the body limit and public metrics with no restart, by pointing the path elsewhere."""

    def __init__(self, variable: str) -> None:
        self._variable, self._config = variable, load_config(variable)
        self._file, self._version = Path(os.environ[variable]), (0, 0)

    def now(self) -> Config:
        with suppress(OSError, CannotGuardError):  # a file broken since the start must not fail requests
            found = self._file.stat()
            if (version := (found.st_ino, found.st_mtime_ns)) != self._version:
                self._version = version
                self._config = load_config(self._variable)
        return self._config


def load_config(variable: str = VARIABLE) -> Config:
    path = os.environ.get(variable)
    if not path:
        raise CannotGuardError(f"{variable} is not set; set it to the path of the guard's JSON file")
    try:
        stored = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise CannotGuardError(f"{path} cannot be read as JSON ({error}); deploy again to rewrite it") from error
    if not isinstance(stored, dict):
        raise CannotGuardError(f"{path} must hold a JSON object; deploy again to rewrite it")
    stored = LATER_KEYS | stored
    for key, (accepts, remedy) in RULES.items():
        if not accepts(stored.get(key)):
            raise CannotGuardError(f'{path}: "{key}" is {json.dumps(stored.get(key))}; set it to {remedy}')
    if unknown := sorted(stored.keys() - RULES.keys()):
        raise CannotGuardError(f'{path}: "{unknown[0]}" is not a setting; the settings are {", ".join(RULES)}')
    del stored["format"]
    return Config(**stored)
