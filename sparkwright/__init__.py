"""The controller: settings, inventory, releases and the command line."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

if sys.platform == "win32":
    sys.exit("sparkwright does not run on Windows itself. Install it in WSL, or on Linux or macOS.")

_PACKAGE = Path(__file__).resolve().parent

# The folder of deploy.py, roles/, checks/ and the rest: inside the package in a wheel, beside it in a checkout.
KIT = _PACKAGE / "_kit" if (_PACKAGE / "_kit").is_dir() else _PACKAGE.parent


class _KitPackages:
    """Finds these three in the kit. Putting KIT on the import path would hide the user's `roles` and `config`."""

    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(KIT)]) if name in ("checks", "host", "rehearsal") else None


sys.meta_path.insert(0, _KitPackages)
