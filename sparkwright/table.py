"""A table of text, for the terminal or an HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap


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
        from rich.cells import cell_len  # a character may take two columns, or none. Most deploys print no table

        widths = [max(map(cell_len, column)) for column in zip(*self.lines, strict=True)]

        def padded(column: int, cell: str) -> str:
            blanks = " " * (widths[column] - cell_len(cell))
            return cell + blanks if self.is_left(column) else blanks + cell

        return "\n".join("  ".join(starmap(padded, enumerate(line))).rstrip() for line in self.lines)
