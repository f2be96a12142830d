"""The user's own roles: the pyinfra files in the inventory's folder `own_roles`."""

import sys
import traceback
from pathlib import Path

from pyinfra.api import Host

from sparkwright import KIT, user_files
from sparkwright.errors import Failure
from sparkwright.remote import connections

FOLDER = "own_roles"


def files(host: Host) -> list[Path]:
    return sorted((connections.target_of(host).folder / FOLDER).glob("[!._]*.py"))


def add_operations(host: Host) -> None:
    """Runs each file, which adds its operations to the host's."""
    for path in host.loop(files(host)):  # pyinfra tells operations apart by their line and the loop's position
        try:
            with host.deploy(f"{FOLDER}/{path.name}", None, None, in_deploy=False):
                run_file(path.absolute())
        except Exception as error:
            raise Failure(f"{_place(path, error)}: {described(error)}\nNothing was changed.") from error


def run_file(path: Path) -> None:
    exec(compile(user_files.read(path), path, "exec"), {"__file__": str(path), "__name__": path.stem})


def prefer_the_users_modules() -> None:
    """An editable install puts the kit's folder on the import path, ahead of the user's `roles` and `config`."""
    sys.path[:] = [*(entry for entry in sys.path if entry != str(KIT)), str(Path.cwd())]


def described(error: Exception) -> str:
    if isinstance(error, Failure):
        return str(error)
    return f"{type(error).__name__}: {str(error.msg if isinstance(error, SyntaxError) else error).rstrip('.')}."


def _place(path: Path, error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path.absolute())]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return f"{path}:{line}" if line else str(path)
