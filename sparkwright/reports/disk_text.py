"""What takes the space on a host, as text."""

from collections.abc import Sequence

from host.contract.disk import Stored
from host.contract.wording import size_of
from sparkwright.table import Table


def disk_text(name: str, stored: Sequence[Stored]) -> str:
    rows = [(each.kind, each.name, size_of(each.size), _why_kept(each)) for each in stored]
    table = Table(("Kind", "What", "Size", "Kept by"), rows, left=(0, 1, 3))
    unneeded = f", of which {size_of(unneeded_size(stored))} is unneeded" * any(each.is_unneeded for each in stored)
    return f"{name}: {size_of(sum(each.size for each in stored))}{unneeded}\n{table}"


def unneeded_size(stored: Sequence[Stored]) -> int:
    return sum(each.size for each in stored if each.is_unneeded)


def _why_kept(stored: Stored) -> str:
    return "unneeded" if stored.is_unneeded else ", ".join(stored.kept_by)
