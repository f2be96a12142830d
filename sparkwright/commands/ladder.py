from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from checks.arguments import address
from sparkwright.commands import _hosts, _measuring
from sparkwright.errors import BadInput
from sparkwright.measure.ladder import EFFORTS, GO_TASK, PUZZLES

if TYPE_CHECKING:
    from sparkwright.measure.ladder.sides import Side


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
    from sparkwright.measure.ladder import sides
    from sparkwright.measure.ladder.sampling import Ladder
    from sparkwright.reports import ladder_text
    from sparkwright.reports.ladder_page import ladder_page
    from sparkwright.reports.publish import publish

    wanted = Ladder(
        args.tasks, args.efforts, args.samples, args.max_tokens, args.raw, args.jobs, args.patience, args.save_dir
    )
    chosen = _chosen_sides(args)
    _measuring.refuse_overwriting(args, sides.files(chosen, wanted))
    report, status = sides.measure(chosen, wanted, compare=bool(args.compare))
    if report and not publish(report, ladder_text.text, ladder_page, args.json, args.html):
        return max(status, 1)
    return status


def _chosen_sides(args: Namespace) -> "list[Side]":
    from sparkwright.measure.ladder import run_file
    from sparkwright.measure.locations import Deployed, Url

    named, needed = [each for each in (args.url, args.show, *args.compare) if each], 2 if args.compare else 1
    if len(named) > needed:
        raise BadInput("Give one of --url, --show and `--compare A B`; or `--compare B` beside one of the first two.")
    uses_inventory = len(named) < needed
    keys = iter(_measuring.keys_for(args, sum(isinstance(each, str) for each in named), uses_inventory))
    hosts = [Deployed(target) for target in _hosts.servers(args)] if uses_inventory else []
    others = [run_file.load(each) if isinstance(each, Path) else Url(each, next(keys), args.model) for each in named]
    if args.compare and len(hosts) > 1:
        raise BadInput("--compare takes two sides. Choose one host with --limit.")
    return [*hosts, *others]


def _side(text: str) -> str | Path:
    return address(text) if "://" in text else Path(text)
