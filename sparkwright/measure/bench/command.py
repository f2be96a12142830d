"""From `sparkwright bench`'s flags to a grid, and through it on each source."""

from argparse import Namespace
from contextlib import closing
from functools import partial

from checks.outcome import Json
from sparkwright.commands import _hosts
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import options, sources
from sparkwright.measure.bench import PROMPT_TOKENS, client, wording
from sparkwright.measure.bench.cells import Cell, figures
from sparkwright.measure.publish import now, publish
from sparkwright.pages import bench_page

FORMAT = 1
SLACK = 64  # a prompt's length is only met roughly
MOST_CELL_TOKENS = 20_000_000  # a cell's prompts are all made first, and on a host they take the engine's memory


def run(args: Namespace) -> int:
    if (args.prompt_tokens or PROMPT_TOKENS)[-1] * args.concurrency[-1] * args.rounds > MOST_CELL_TOKENS:
        raise BadInput(f"A cell may send {MOST_CELL_TOKENS:,} prompt tokens. Lower --rounds or --concurrency.")
    keys = options.check(args, urls=int(bool(args.url)), uses_inventory=not args.url)
    chosen: list[sources.Source] = [sources.Url(args.url, key, args.model) for key in keys]
    chosen = chosen or [sources.Deployed(target) for target in _hosts.servers(args)]
    sources.interrupt_in_main()
    runs, status = [], 0
    for source in chosen:
        found: Json = {"name": source.name, "at": now(), "output_tokens": args.output_tokens}
        found |= {"failure": None, "cells": []}
        try:
            source.visit(partial(_measure, args, source, found))
        except Failure as failure:
            sources.say(source, str(failure))
            found["failure"], status = str(failure), max(status, failure.exit_status)
        if found["cells"]:  # what was measured before a failure is kept
            runs.append(found)
    report = {"format": FORMAT, "runs": runs}
    if runs and not publish(args, report, wording.text(report), bench_page):
        return max(status, 1)
    return status


def _measure(args: Namespace, source: sources.Source, found: Json, server: sources.Server) -> None:
    found |= server.identity()
    lengths, most = _lengths(args, source, server), args.concurrency[-1]
    warm_up = [Cell(lengths[-1], 2, 1, 1), Cell(lengths[0], 2, most, most)]  # kernels compile on first use
    grid = [Cell(size, args.output_tokens, each, each * args.rounds) for size in lengths for each in args.concurrency]
    cells = [*warm_up, *grid]
    if server.host:
        from sparkwright.measure.bench import hosted  # with pyinfra, which a URL does not need

        found["tool"], results = hosted.NAME, hosted.measure(server.host, cells)
    else:
        found["tool"], results = client.NAME, client.measure(server, cells)
    sources.say(source, f"warming up for {len(grid)} cells")
    with closing(results):
        for number, (cell, measured) in enumerate(zip(cells, results, strict=True), 1 - len(warm_up)):
            result = figures(cell, measured)
            if number > 0:
                found["cells"].append(result)
            if result["failed"]:  # a heavier cell would only press a struggling box harder
                raise Failure(
                    f"{result['failed']} of {cell.requests} requests failed, {wording.place(result)}: "
                    f"{result['error']}. Read the server's log, or ask for a lighter grid."
                )
            if number > 0:
                rate = result["total_tokens_per_second"]
                sources.say(source, f"{number}/{len(grid)} {wording.place(result)}: {rate:,.1f} tokens/s in all")


def _lengths(args: Namespace, source: sources.Source, server: sources.Server) -> list[int]:
    context, wanted = server.probe().context_length(), args.prompt_tokens or PROMPT_TOKENS
    fitting = [size for size in wanted if not context or size + args.output_tokens + SLACK <= context]
    if too_long := [size for size in wanted if size not in fitting]:
        reason = f"{too_long[0]:,} prompt tokens and the reply do not fit the server's context of {context:,}"
        if args.prompt_tokens or not fitting:
            raise BadInput(f"{reason}. Lower --prompt-tokens or --output-tokens.")
        sources.say(source, f"{reason}, so the grid ends before that")
    return fitting
