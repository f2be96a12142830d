"""A role's share of the survey, of `plan`, of a deploy's output and of `uninstall`. Each role names its own `SHARE`."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pyinfra.api import Host

from sparkwright import KIT

from .deployment import Deployment

ROLES = [role.name for role in pkgutil.iter_modules([str(KIT / "roles")])]


@dataclass(frozen=True)
class Share:
    phase: str = ""  # what `deploy` says when the role begins to change a host; if empty, each operation's name
    questions: Mapping[str, str] = field(default_factory=dict)  # shell commands; the survey has their output by name
    placed: Mapping[Path, Path] = field(default_factory=dict)  # files on the host, and their sources in the kit
    preview: Callable[[Host, Deployment], Iterable[str]] | None = None  # its lines of `plan`
    made: Sequence[Path] = ()  # `uninstall` removes these, and the placed files
    undo: str = ""  # shell that `uninstall` then runs


@cache
def every() -> list[Share]:
    """`base` comes first, as the others build on it."""
    return [of(role) for role in dict.fromkeys(["base", *ROLES])]


def of(role: str) -> Share:
    return getattr(importlib.import_module(f"sparkwright.roles.{role}"), "SHARE", Share())
