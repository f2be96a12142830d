from argparse import ArgumentParser, Namespace
from pathlib import Path

from checks.arguments import address
from sparkwright.measure import options
from sparkwright.measure.ladder import EFFORTS, GO_TASK, PUZZLES


def add_arguments(parser: ArgumentParser) -> None:
    options.add(parser, "sparkwright ladder --limit spark1 --raw --html ladder.html. Run it again to resume.")
    flag = parser.add_argument
    flag("--efforts", type=options.names(EFFORTS), default=EFFORTS, metavar="A,B",
         help=f"default: {', '.join(EFFORTS)}")  # fmt: skip
    flag("--tasks", type=options.names([*PUZZLES, GO_TASK]), default=PUZZLES, metavar="A,B",
         help=f"default: {', '.join(PUZZLES)}; `all` adds {GO_TASK}, which needs Go here")  # fmt: skip
    flag("--samples", type=options.number(1, 1000), default=6, metavar="N",
         help="of each task at each effort (default: 6)")  # fmt: skip
    flag("--raw", action="store_true", help="measure the model without the guard's budgets and repairs")
    flag("--max-tokens", type=options.number(1, 81_920), metavar="N", help="default: 65536, or what the context holds")
    flag("--jobs", type=options.number(1, 256), default=8, metavar="N", help="requests at once (default: 8)")
    flag("--patience", type=options.number(1, 86_400), default=1800, metavar="SECONDS",
         help="how long to wait for a silent or absent server (default: 1800)")  # fmt: skip
    flag("--save-dir", type=Path, default=Path("ladder-runs"), metavar="DIR",
         help="where each endpoint's run is saved, and resumed from (default: ./ladder-runs)")  # fmt: skip
    flag("--show", type=Path, metavar="FILE", help="report on a saved run, finished or not, and measure nothing")
    flag("--compare", type=_side, nargs="+", default=[], metavar="SIDE",
         help="two URLs or saved runs to set side by side; or one, to set beside what is measured")  # fmt: skip


def run(args: Namespace) -> int:
    from sparkwright.measure.ladder import command

    return command.run(args)


def _side(text: str) -> str | Path:
    return address(text) if "://" in text else Path(text)
