"""The controller: settings, inventory, releases and the command line."""

import sys
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# The folder of deploy.py, roles/, checks/ and the rest: inside the package in a wheel, beside it in a checkout.
KIT = _PACKAGE / "_kit" if (_PACKAGE / "_kit").is_dir() else _PACKAGE.parent

# First on the path, or another distribution's `checks` or `roles` would win.
sys.path.insert(0, str(KIT))
