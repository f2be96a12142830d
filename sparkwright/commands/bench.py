from argparse import ArgumentParser, Namespace
from functools import partial

from sparkwright.commands import _hosts, _measuring
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import now
from sparkwright.measure.bench import CONCURRENCY, PROMPT_TOKENS

FORMAT = 1
MOST_CELL_TOKENS = 20_000_000  # a cell's prompts are all made first, and on a host they take the engine's memory


def add_arguments(parser: ArgumentParser) -> None:
    _measuring.add(parser, "sparkwright bench --limit spark1 --concurrency 1,8 --html bench.html")
    flag = parser.add_argument
    flag("--concurrency", type=_measuring.numbers(1, 256), default=CONCURRENCY, metavar="A,B",
         help=f"streams at once (default: {','.join(map(str, CONCURRENCY))})")  # fmt: skip
    flag("--prompt-tokens", type=_measuring.numbers(16, 1 << 20), metavar="A,B",
         help=f"default: those of {','.join(map(str, PROMPT_TOKENS))} that fit the context")  # fmt: skip
    flag("--output-tokens", type=_measuring.number(2, 16_384), default=256, metavar="N",
         help="of each reply (default: 256)")  # fmt: skip
    flag(
        "--rounds", type=_measuring.number(1, 100), default=3, metavar="N", help="requests for each stream (default: 3)"
    )


def run(args: Namespace) -> int:
    from sparkwright.commands._publish import publish
    from sparkwright.measure import sources
    from sparkwright.measure.bench import grid, wording
    from sparkwright.pages.bench import bench_page

    if (args.prompt_tokens or PROMPT_TOKENS)[-1] * args.concurrency[-1] * args.rounds > MOST_CELL_TOKENS:
        raise BadInput(f"A cell may send {MOST_CELL_TOKENS:,} prompt tokens. Lower --rounds or --concurrency.")
    wanted = grid.Grid(args.concurrency, args.prompt_tokens, args.output_tokens, args.rounds)
    keys = _measuring.check(args, urls=1 if args.url else 0, uses_inventory=not args.url)
    chosen: list[sources.Source] = [sources.Url(args.url, key, args.model) for key in keys]
    sources.interrupt_in_main()
    runs, status = [], 0
    for source in chosen or [sources.Deployed(target) for target in _hosts.servers(args)]:
        found = {"name": source.name, "at": now(), "output_tokens": args.output_tokens, "failure": None, "cells": []}
        try:
            source.visit(partial(grid.measure, wanted, source, found))
        except Failure as failure:
            sources.say(source, str(failure))
            found["failure"], status = str(failure), max(status, failure.exit_status)
        if found["cells"]:
            runs.append(found)
    report = {"format": FORMAT, "runs": runs}
    if runs and not publish(args, report, wording.text(report), bench_page):
        return max(status, 1)
    return status
