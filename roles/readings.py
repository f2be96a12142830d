"""The output of a script that reads many things at once: each reading follows a line "@@ NAME"."""

import re
from collections import defaultdict

Readings = defaultdict[str, str]


def parse(output: str) -> Readings:
    _, *parts = re.split(r"^@@ (\w+)$", output, flags=re.MULTILINE)
    return defaultdict(str, zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
