"""The roles, for deploy.py and for a pyinfra deploy of your own. docs/own-roles.md shows how."""

import importlib
from typing import TYPE_CHECKING, Any

import pyinfra

from sparkwright import KIT
from sparkwright.deploying import own_roles
from sparkwright.deploying.share import ROLES
from sparkwright.remote.connections import target_of

if TYPE_CHECKING:
    from roles import base, checkpoint, plan, preflight, release, router, runtime, uninstall  # noqa: F401

__all__ = ["configure_pyinfra", "deploy", "target_of", *ROLES]
__path__ = [str(KIT / "roles")]  # they are imported under this module, which leaves the name `roles` to the user

if pyinfra.is_cli:
    own_roles.prefer_the_users_modules()


def configure_pyinfra() -> None:
    """For a config.py: has `pyinfra` read the kit's inventories, and exit 0 only when it deployed."""
    from sparkwright.pyinfra_patches import command_line

    command_line.install()


def deploy() -> None:
    """The whole of the kit's deploy, for the current host."""
    own_roles.run_file(KIT / "deploy.py")


def __getattr__(name: str) -> Any:
    if name not in ROLES:
        raise AttributeError(f"There is no role {name}. There are: {', '.join(ROLES)}.")
    return importlib.import_module(f"{__name__}.{name}")
