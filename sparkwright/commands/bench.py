from argparse import ArgumentParser, Namespace
from pathlib import Path

from sparkwright.commands import _hosts, _measuring
from sparkwright.errors import BadInput
from sparkwright.measure import WORKLOAD_OUTPUT_TOKENS, WORKLOADS
from sparkwright.measure.bench import CONCURRENCY, OUTPUT_TOKENS, PROMPT_TOKENS


def add_arguments(parser: ArgumentParser) -> None:
    _measuring.add(parser, "sparkwright bench --limit spark1 --workload code --concurrency 1,8 --html bench.html")
    _hosts.add_server_option(parser, default="main")
    flag = parser.add_argument
    flag("--workload", dest="workloads", action="append", default=[], metavar="NAME-OR-FILE",
         help=f"real text in place of the grid: {', '.join(WORKLOADS)}, or a JSONL file of chat requests")  # fmt: skip
    flag("--concurrency", "--streams", type=_measuring.numbers(1, 256), default=CONCURRENCY, metavar="A,B",
         help=f"streams at once (default: {','.join(map(str, CONCURRENCY))})")  # fmt: skip
    flag("--prompt-tokens", type=_measuring.numbers(16, 1 << 20), metavar="A,B",
         help=f"default: those of {','.join(map(str, PROMPT_TOKENS))} that fit the context")  # fmt: skip
    flag("--output-tokens", type=_measuring.number(2, 16_384), metavar="N",
         help=f"of each reply (default: {OUTPUT_TOKENS}; in a workload, at most {WORKLOAD_OUTPUT_TOKENS})")  # fmt: skip
    flag(
        "--rounds", type=_measuring.number(1, 100), default=3, metavar="N", help="requests for each stream (default: 3)"
    )
    flag("--compare", type=Path, nargs="+", default=[], metavar="FILE",
         help="two runs saved by --json, to set side by side; or one, to set beside what is measured")  # fmt: skip


def run(args: Namespace) -> int:
    from sparkwright.measure import workloads
    from sparkwright.measure.bench import report_file, runs
    from sparkwright.measure.bench.grid import Grid
    from sparkwright.measure.locations import Deployed, Location, Url
    from sparkwright.reports import bench_text
    from sparkwright.reports.bench_page import bench_page
    from sparkwright.reports.publish import publish

    _check(args)
    loaded = map(workloads.load, dict.fromkeys(args.workloads))
    grids = [Grid(args.concurrency, None, args.output_tokens, args.rounds, workload) for workload in loaded]
    grids = grids or [Grid(args.concurrency, args.prompt_tokens, args.output_tokens or OUTPUT_TOKENS, args.rounds)]
    saved = [report_file.load(path) for path in args.compare]
    keys = _measuring.keys_for(args, urls=1 if args.url else 0, uses_inventory=len(saved) < 2 and not args.url)
    if len(saved) == 2:
        report, status = runs.compare(*saved), 0
    else:
        deployed: list[Location] = (
            [] if args.url else [Deployed(target, args.server) for target in _hosts.servers(args)]
        )
        chosen = deployed or [Url(args.url, keys[0], args.model)]
        report, status = runs.measure(chosen, grids, earlier=saved[0] if saved else [])
    if report["runs"] and not publish(report, bench_text.text, bench_page, args.json, args.html):
        return max(status, 1)
    return status


def _check(args: Namespace) -> None:
    if len(args.compare) > 2 or (args.compare[1:] and (args.url or args.workloads)):
        raise BadInput("Give `--compare A B` alone, or `--compare A` beside the flags of a measurement.")
    if args.url and not args.server.is_main:
        raise BadInput("--server chooses a server of a host. At a URL, choose with --model.")
    if args.workloads and args.prompt_tokens:
        raise BadInput("A workload's prompts have their own lengths. Leave --prompt-tokens out.")
    _measuring.refuse_overwriting(args, [*args.compare, *args.workloads])
