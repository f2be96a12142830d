"""The roles, for deploy.py and for a pyinfra deploy of your own. docs/architecture.md shows how."""

import importlib
from typing import Any

from sparkwright.deploying.share import ROLES
from sparkwright.remote.connections import target_of

__all__ = ["target_of", *ROLES]


def __getattr__(name: str) -> Any:
    if name not in ROLES:
        raise AttributeError(f"There is no role {name}. There are: {', '.join(ROLES)}.")
    return importlib.import_module(f"roles.{name}")
