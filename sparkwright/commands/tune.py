import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from sparkwright.commands import _hosts, _measuring
from sparkwright.errors import BadInput, Failure
from sparkwright.measure.bench import WORKLOADS

MOST_HOURS = 48


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright tune --workload agent --streams 4 --apply. Run it again to resume.")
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
    from sparkwright.commands._publish import publish
    from sparkwright.measure import sources
    from sparkwright.measure.bench import workloads
    from sparkwright.pages.tune import tune_page
    from sparkwright.tune import candidates, recipe, report, session

    _measuring.spare(args, [args.workload, args.candidates or candidates.SHIPPED])
    workload, known = workloads.load(args.workload), candidates.read(args.candidates or candidates.SHIPPED, args.also)
    target = _hosts.the_one(_hosts.sparks(args))
    if target.cluster:
        raise BadInput(f"{target.name} is a node of a cluster, and `tune` takes only a Spark that serves alone.")
    field, source = candidates.Field(target, args.streams, known, args.also), sources.Deployed(target)
    wishes = session.Wishes(field, workload, args.hours, asks=sys.stdin.isatty() and not args.yes, applies=args.apply)
    sources.interrupt_in_main()
    conclusion, journal = session.run(wishes, lambda line: sources.say(source, line))

    results = report.build(conclusion, field, workload)
    if conclusion.winner:
        results["recipe"] = recipe.write(target, results)
    words = {"title": report.title(results), "outcome": report.outcome(results), "notes": list(report.notes(results))}
    page = tune_page(results, report.table(results), legend=report.LEGEND, **words)
    if not publish(args, results, report.text(results), lambda _: page):
        raise Failure("The same command hands the results over again, with no new trial.")
    journal.unlink(missing_ok=True)
    if args.apply and conclusion.winner:
        recipe.select(args.inventory, target, results["recipe"], field.settings(conclusion.winner.changes))
        print(f"Selected it in {results['recipe']['select_in']}. Deploying.", flush=True)
        deploy = ["deploy", f"--inventory={args.inventory}", f"--limit={target.name}"]
        os.execv(sys.executable, [sys.executable, "-P", "-m", "sparkwright", *deploy])
    return 0


def _hours(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not 0 < float(text) <= MOST_HOURS:
        raise ArgumentTypeError(f"{text!r} is not a number above 0 and up to {MOST_HOURS}, such as 1.5")
    return float(text)
