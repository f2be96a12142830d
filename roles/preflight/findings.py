"""One line of `doctor`: what was found on a host, how serious it is, and the remedy."""

from dataclasses import dataclass
from typing import Literal

NO_ANSWER = "(no answer)"


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "warn", "stop"]
    name: str
    detail: str
    remedy: str = ""

    @property
    def text(self) -> str:
        return f"{self.name}: {self.detail} {self.remedy}".rstrip()

    def __str__(self) -> str:
        return f"{self.level.upper():4}  {self.text}"


def rows(csv: str) -> list[list[str]]:
    """nvidia-smi's three or more columns; its error messages have fewer."""
    return [row for line in csv.splitlines() if len(row := line.split(", ")) >= 3]
