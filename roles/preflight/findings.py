"""What the probe read, and one judgement of it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

NO_ANSWER = "(no answer)"
Readings = defaultdict[str, str]


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "warn", "stop"]
    name: str
    detail: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.level.upper():4}  {self.name}: {self.detail} {self.remedy}".rstrip()


def parse(output: str) -> Readings:
    _, *parts = re.split(r"^@@ (\w+)$", output, flags=re.MULTILINE)
    return defaultdict(str, zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def rows(csv: str) -> list[list[str]]:
    """nvidia-smi's three or more columns; its error messages have fewer."""
    return [row for line in csv.splitlines() if len(row := line.split(", ")) >= 3]
