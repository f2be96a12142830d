from argparse import ArgumentParser, Namespace
from pathlib import Path

from sparkwright.commands import _measuring
from sparkwright.measure.bench import CONCURRENCY, OUTPUT_TOKENS, PROMPT_TOKENS, WORKLOAD_OUTPUT_TOKENS, WORKLOADS


def add_arguments(parser: ArgumentParser) -> None:
    _measuring.add(parser, "sparkwright bench --limit spark1 --workload code --concurrency 1,8 --html bench.html")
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
    from sparkwright.commands import _bench_runs

    return _bench_runs.run(args)
