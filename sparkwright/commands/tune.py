import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from sparkwright.commands import _hosts, _measuring
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import WORKLOADS

MOST_HOURS = 48


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright tune --workload agent --streams 4 --apply. Run it again to resume.")
    _hosts.add_server_option(parser, default="main")
    flag = parser.add_argument
    flag("--workload", default="code", metavar="NAME-OR-FILE",
         help=f"{', '.join(WORKLOADS)}, or a JSONL file of chat requests (default: code)")  # fmt: skip
    flag("--streams", type=_measuring.number(1, 256), default=4, metavar="N", help="requests at once (default: 4)")
    flag("--hours", type=_hours, default=4.0, metavar="H", help="end within this time (default: 4)")
    flag("--apply", action="store_true", help="select the winner in the inventory, and deploy it")
    flag("--also", action="append", default=[], metavar="NAME", help="try this candidate, though it changes answers")
    flag("--candidates", type=Path, metavar="FILE", help="try these in place of the kit's own")
    flag("-y", "--yes", action="store_true", help="do not ask before it begins")
    _measuring.add_outputs(parser)


def run(args: Namespace) -> int:
    from sparkwright.measure import workloads
    from sparkwright.reports import tune_text
    from sparkwright.reports.publish import publish
    from sparkwright.reports.tune_page import tune_page
    from sparkwright.tune import candidates, progress, recipe, session

    candidates_file = args.candidates or candidates.SHIPPED
    _measuring.refuse_overwriting(args, [args.workload, candidates_file])
    workload, known = workloads.load(args.workload), candidates.read(candidates_file, args.also)
    target = _hosts.the_one(_hosts.sparks(args))
    if target.cluster:
        raise BadInput(f"{target.name} is a node of a cluster, and `tune` takes only a Spark that serves alone.")
    if args.server not in target.servers:
        raise BadInput(
            f"--server: the inventory gives {target.name} {', '.join(each.name for each in target.servers)}."
        )
    target = target.for_server(args.server)
    if target.settings.task != "chat":
        raise BadInput(f"`tune` is for a model that writes text, and this server has the task {target.settings.task}.")
    choices = candidates.Choices(target, args.streams, known, args.also)
    asks = sys.stdin.isatty() and not args.yes
    report, journal = session.run(session.Options(choices, workload, args.hours, asks, applies=args.apply))
    if not publish(report, tune_text.text, tune_page, args.json, args.html):
        raise Failure("Run the same command to write the results again. It needs no new trial.")
    if report["finished"]:
        progress.remove(journal)
    if args.apply and report["winner"]:
        recipe.select(args.inventory, target, report["recipe"], choices.settings(report["winner"]["changes"]))
        print(f"Selected it in {report['recipe']['select_in']}. Deploying.", flush=True)
        deploy = ["deploy", f"--inventory={args.inventory}", f"--limit={target.name}"]
        os.execv(sys.executable, [sys.executable, "-P", "-m", "sparkwright", *deploy])
    return 0


def _hours(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not 0 < float(text) <= MOST_HOURS:
        raise ArgumentTypeError(f"{text!r} is not a number above 0 and up to {MOST_HOURS}, such as 1.5")
    return float(text)
