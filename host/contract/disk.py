"""What the kit keeps on a host's disk."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Stored:
    kind: Literal["checkpoint", "runtime", "cache", "release", "other"]
    name: str
    keys: list[str]  # what a release knows it by: a model and its folder, or the id of a runtime or of itself
    size: int  # in bytes. What two of them share counts once, and for one that stays
    kept_by: list[str]  # releases
    is_unneeded: bool

    @property
    def label(self) -> str:
        return self.name if self.kind == "other" else f"the {self.kind} {self.name}"
