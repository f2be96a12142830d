"""From `sparkwright ladder`'s flags to its runs: which are read, which are measured, and which are compared."""

import sys
from argparse import Namespace
from pathlib import Path

from checks import threads
from checks.go import judge
from checks.outcome import Skipped
from sparkwright.commands import _hosts, _measuring
from sparkwright.commands._publish import publish
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import sources
from sparkwright.measure.ladder import GO_TASK, report, saved, wording
from sparkwright.measure.ladder.sampling import Ladder, Sampler
from sparkwright.pages.ladder import ladder_page

Side = sources.Source | saved.Run


def run(args: Namespace) -> int:
    wanted = Ladder(
        args.tasks, args.efforts, args.samples, args.max_tokens, args.raw, args.jobs, args.patience, args.save_dir
    )
    sides = _sides(args)
    _check(args, wanted, sides)
    sources.interrupt_in_main()
    try:
        outcomes = threads.each(lambda side: _run_of(side, wanted), sides)
    except KeyboardInterrupt:
        print(f"\nThe samples so far are in {wanted.folder}. Run the same command to resume.", end="", file=sys.stderr)
        raise
    runs = [each for each in outcomes if isinstance(each, saved.Run)]
    statuses = [each.exit_status for each in outcomes if isinstance(each, Failure)]
    if runs:
        results = report.build(runs, compare=bool(args.compare) and len(runs) == 2)
        statuses.append(int(not publish(args, results, wording.text(results), ladder_page)))
    return max(statuses)


def _sides(args: Namespace) -> list[Side]:
    named = [each for each in (args.url, args.show, *args.compare) if each]
    if len(named) > (2 if args.compare else 1):
        raise BadInput("Give one of --url, --show and `--compare A B`; or `--compare B` beside one of the first two.")
    uses_inventory = len(named) < (2 if args.compare else 1)
    keys = iter(_measuring.check(args, sum(isinstance(each, str) for each in named), uses_inventory))
    hosts = [sources.Deployed(target) for target in _hosts.servers(args)] if uses_inventory else []
    others = [
        saved.load(each) if isinstance(each, Path) else sources.Url(each, next(keys), args.model) for each in named
    ]
    if args.compare and len(hosts) > 1:
        raise BadInput("--compare takes two sides. Choose one host with --limit.")
    return [*hosts, *others]


def _check(args: Namespace, wanted: Ladder, sides: list[Side]) -> None:
    files = [(side.path if isinstance(side, saved.Run) else wanted.path(side)).resolve() for side in sides]
    if len(set(files)) < len(files):
        raise BadInput(f"Two sides are one run, {max(files, key=files.count)}. Name another, or another --save-dir.")
    if overwritten := {args.json, args.html} & set(files):
        raise BadInput(f"{overwritten.pop()} is a saved run. Give --json and --html other names.")
    tasks = [side.header.setup.tasks if isinstance(side, saved.Run) else wanted.digests for side in sides]
    if tasks[0] != tasks[-1]:
        raise BadInput(f"The sides have different tasks, {tasks[0]} and {tasks[-1]}. Measure both with one --tasks.")
    if GO_TASK in wanted.tasks and not all(isinstance(side, saved.Run) for side in sides):
        try:
            judge.toolchain()
        except Skipped as reason:
            raise BadInput(f"{GO_TASK} cannot be judged: {reason}. Leave it out of --tasks.") from None


def _run_of(side: Side, wanted: Ladder) -> saved.Run | Failure:
    """A failure is told at once, as another side may go on all night."""
    if isinstance(side, saved.Run):
        return side
    try:
        return Sampler(side, wanted).run()
    except Failure as failure:
        sources.say(side, str(failure))
        return failure
