"""A table of text, for the terminal or an HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int] = ()  # the columns that are aligned left, where -1 is the last; the rest are aligned right

    @property
    def lines(self) -> list[Sequence[str]]:
        return [self.heading, *self.rows]

    def is_left(self, column: int) -> bool:
        return column in self.left or column - len(self.heading) in self.left

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.lines, strict=True)]
        pads = [str.ljust if self.is_left(column) else str.rjust for column in range(len(widths))]
        return "\n".join(
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
            for line in self.lines
        )
