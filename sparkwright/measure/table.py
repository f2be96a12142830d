"""A table of finished cells, which the terminal and the HTML page both show."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 0  # how many of the first columns hold words, and so are set to the left

    @property
    def lines(self) -> list[Sequence[str]]:
        return [self.heading, *self.rows]

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.lines, strict=True)]
        pads = [str.ljust if index < self.labels else str.rjust for index in range(len(widths))]
        return "\n".join(
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
            for line in self.lines
        )
