"""What the YAML reader gives besides plain values, and which of it we would not read as it was meant."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


class Located(dict[str, Any]):
    """A mapping whose `where[key]` is `file:line`."""

    def __init__(self) -> None:
        super().__init__()
        self.where: dict[str, str] = {}
        self.repeated: set[str] = set()  # keys that are given twice; the last value is kept
        self.was_encrypted = False
        self.locked_vault: Path | None = None  # the file that it stands for, if that could not be opened


class Verbatim(str):
    """Text in which {{ }} means nothing: marked !unsafe, decrypted, or already resolved."""


class Disguised(int):
    """A number that YAML reads in base 8 or 60, as it does 07000 and 80:00."""


@dataclass(frozen=True)
class Encrypted:
    """A value marked !vault."""

    text: str = field(repr=False)


@dataclass(frozen=True)
class Unreadable:
    """Stands for a value that we cannot read. It is harmless until we need it."""

    remedy: str


def misread(value: object) -> str | None:
    """The remedy for a value that we would not read as it was meant."""
    if isinstance(value, Unreadable):
        return value.remedy
    if isinstance(value, Encrypted):
        return "!vault values are read only in the inventory's variables. Move it there"
    if isinstance(value, Disguised):
        return "YAML reads a number with a leading 0 or a colon as another number. Write it plainly, or in quotes"
    if isinstance(value, str) and "{{" in value and not isinstance(value, Verbatim):
        return "{{ }} is not expanded here. Write the value out"
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(misread, inner)), None)


def shown(name: str) -> str:
    """A name for a message. In `{TOKEN=x}` YAML takes the value as part of it."""
    head, equals, _ = name.partition("=")
    return head[:80] + ("=..." if equals else "")
