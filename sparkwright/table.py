"""A table of text, for the terminal or an HTML page."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from io import StringIO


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
        """Plain, and never wrapped or cut."""
        from rich import console, table, text  # not at the top, since most deploys print no table

        columns = (table.Column(justify="left" if self.is_left(at) else "right") for at in range(len(self.heading)))
        grid, drawn = table.Table.grid(*columns, padding=(0, 2)), StringIO()
        for line in self.lines:
            grid.add_row(*(text.Text(printable(cell)) for cell in line))
        console.Console(file=drawn, width=sys.maxsize, height=1, color_system=None).print(grid)
        return "\n".join(line.rstrip() for line in drawn.getvalue().splitlines())


def printable(words: str) -> str:
    """On one line, and without anything that a terminal would obey."""
    return "".join(each if each.isprintable() else " " for each in words)
