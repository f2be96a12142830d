"""Makes the report of `ladder` from its sides: saved runs, and servers that are sampled now."""

import sys
from collections.abc import Sequence
from pathlib import Path

from checks import threads
from checks.go import judge
from checks.outcome import Json, Skipped
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import locations
from sparkwright.measure.ladder import GO_TASK, summary
from sparkwright.measure.ladder.run_file import Run
from sparkwright.measure.ladder.sampling import Ladder, Sampler

Side = locations.Location | Run


def files(sides: Sequence[Side], wanted: Ladder) -> list[Path]:
    return [(side.path if isinstance(side, Run) else wanted.path(side)).resolve() for side in sides]


def measure(sides: Sequence[Side], wanted: Ladder, compare: bool) -> tuple[Json | None, int]:
    """The report, unless every side failed, and the exit status."""
    _check(sides, wanted)
    locations.interrupt_in_main()
    try:
        outcomes = threads.each(lambda side: _run_of(side, wanted), sides)
    except KeyboardInterrupt:
        print(f"\nThe samples so far are in {wanted.folder}. Run the same command to resume.", end="", file=sys.stderr)
        raise
    runs = [each for each in outcomes if isinstance(each, Run)]
    status = max((each.exit_status for each in outcomes if isinstance(each, Failure)), default=0)
    return summary.build(runs, compare=compare and len(runs) == 2) if runs else None, status


def _check(sides: Sequence[Side], wanted: Ladder) -> None:
    paths = files(sides, wanted)
    if len(set(paths)) < len(paths):
        raise BadInput(f"Two sides are one run, {max(paths, key=paths.count)}. Name another, or another --save-dir.")
    tasks = [side.header.setup.tasks if isinstance(side, Run) else wanted.digests for side in sides]
    if tasks[0] != tasks[-1]:
        raise BadInput(f"The sides have different tasks, {tasks[0]} and {tasks[-1]}. Measure both with one --tasks.")
    if GO_TASK in wanted.tasks and not all(isinstance(side, Run) for side in sides):
        try:
            judge.toolchain()
        except Skipped as reason:
            raise BadInput(f"{GO_TASK} cannot be judged: {reason}. Leave it out of --tasks.") from None


def _run_of(side: Side, wanted: Ladder) -> Run | Failure:
    """A failure is printed at once, as another side may go on all night."""
    if isinstance(side, Run):
        return side
    try:
        return Sampler(side, wanted).run()
    except Failure as failure:
        locations.say(side, str(failure))
        return failure
