"""From `sparkwright bench`'s flags to its runs: which are read, which are measured, and which are compared."""

import sys
from argparse import Namespace
from functools import partial

from checks.outcome import Json
from sparkwright.commands import _hosts, _measuring
from sparkwright.commands._publish import publish
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import now, sources
from sparkwright.measure.bench import OUTPUT_TOKENS, PROMPT_TOKENS, comparing, grid, saved, wording, workloads
from sparkwright.pages.bench import bench_page

FORMAT = 1
MOST_CELL_TOKENS = 20_000_000  # a cell's prompts are all made first, and on a host they take the engine's memory


def run(args: Namespace) -> int:
    _check(args)
    grids, sides = _grids(args), [saved.load(path) for path in args.compare]
    measures = len(sides) < 2
    keys = _measuring.check(args, urls=1 if args.url else 0, uses_inventory=measures and not args.url)
    runs, status = sides[1] if sides[1:] else [], 0
    if measures:
        chosen: list[sources.Source] = [sources.Url(args.url, key, args.model) for key in keys]
        sources.interrupt_in_main()
        runs, status = _measure(chosen or [sources.Deployed(target) for target in _hosts.servers(args)], grids)
    report: Json = {"format": FORMAT, "runs": runs}
    if runs and sides:
        try:
            report["comparisons"] = comparing.of(sides[0], runs)
        except BadInput as error:
            if not measures:
                raise
            print(error, file=sys.stderr)  # what was measured is still handed over
            status = error.exit_status
    if runs and not publish(args, report, wording.text(report), bench_page):
        return max(status, 1)
    return status


def _check(args: Namespace) -> None:
    if len(args.compare) > 2 or (args.compare[1:] and (args.url or args.workloads)):
        raise BadInput("Give `--compare A B` alone, or `--compare A` beside the flags of a measurement.")
    _measuring.spare(args, [*args.compare, *args.workloads])
    if args.workloads and args.prompt_tokens:
        raise BadInput("A workload's prompts have their own lengths. Leave --prompt-tokens out.")
    longest = 0 if args.workloads else (args.prompt_tokens or PROMPT_TOKENS)[-1]
    if longest * args.concurrency[-1] * args.rounds > MOST_CELL_TOKENS:
        raise BadInput(f"A cell may send {MOST_CELL_TOKENS:,} prompt tokens. Lower --rounds or --concurrency.")


def _grids(args: Namespace) -> list[grid.Grid]:
    if not args.workloads:
        return [grid.Grid(args.concurrency, args.prompt_tokens, args.output_tokens or OUTPUT_TOKENS, args.rounds)]
    loaded = map(workloads.load, dict.fromkeys(args.workloads))
    return [grid.Grid(args.concurrency, None, args.output_tokens, args.rounds, workload) for workload in loaded]


def _measure(chosen: list[sources.Source], grids: list[grid.Grid]) -> tuple[list[Json], int]:
    runs, status = [], 0
    for source in chosen:
        for wanted in grids:
            found: Json = {"name": source.name, "at": now(), "output_tokens": wanted.output_tokens, "failure": None}
            found |= {"cells": [], "workload": wanted.workload and wanted.workload.identity, "settings": None}
            try:
                source.visit(partial(grid.measure, wanted, source, found))
            except Failure as failure:
                sources.say(source, str(failure))
                found["failure"], status = str(failure), max(status, failure.exit_status)
            if found["cells"]:
                runs.append(found)
    return runs, status
