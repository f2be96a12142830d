"""pyinfra runs this before it reads the inventory."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # pyinfra puts it last, behind any installed copy

from sparkwright import roles

roles.configure_pyinfra()
