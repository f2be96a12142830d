from argparse import ArgumentParser, Namespace
from pathlib import Path

from checks.arguments import address
from sparkwright.commands import _measuring
from sparkwright.measure.ladder import EFFORTS, GO_TASK, PUZZLES


def add_arguments(parser: ArgumentParser) -> None:
    _measuring.add(parser, "sparkwright ladder --limit spark1 --raw --html ladder.html. Run it again to resume.")
    flag = parser.add_argument
    flag("--efforts", type=_measuring.names(EFFORTS), default=EFFORTS, metavar="A,B",
         help=f"default: {', '.join(EFFORTS)}")  # fmt: skip
    flag("--tasks", type=_measuring.names([*PUZZLES, GO_TASK]), default=PUZZLES, metavar="A,B",
         help=f"default: {', '.join(PUZZLES)}; `all` adds {GO_TASK}, which needs Go here")  # fmt: skip
    flag("--samples", type=_measuring.number(1, 1000), default=6, metavar="N",
         help="of each task at each effort (default: 6)")  # fmt: skip
    flag("--raw", action="store_true", help="measure the model without the guard's budgets and repairs")
    flag(
        "--max-tokens", type=_measuring.number(1, 81_920), metavar="N", help="default: 65536, or what the context holds"
    )
    flag("--jobs", type=_measuring.number(1, 256), default=8, metavar="N", help="requests at once (default: 8)")
    flag("--patience", type=_measuring.number(1, 86_400), default=1800, metavar="SECONDS",
         help="how long to wait for a silent or absent server (default: 1800)")  # fmt: skip
    flag("--save-dir", type=Path, default=Path("ladder-runs"), metavar="DIR",
         help="where each endpoint's run is saved, and resumed from (default: ./ladder-runs)")  # fmt: skip
    flag("--show", type=Path, metavar="FILE", help="report on a saved run, finished or not, and measure nothing")
    flag("--compare", type=_side, nargs="+", default=[], metavar="SIDE",
         help="two URLs or saved runs to set side by side; or one, to set beside what is measured")  # fmt: skip


def run(args: Namespace) -> int:
    from sparkwright.commands import _ladder_runs

    return _ladder_runs.run(args)


def _side(text: str) -> str | Path:
    return address(text) if "://" in text else Path(text)
