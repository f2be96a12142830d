from argparse import ArgumentParser, Namespace

from sparkwright.measure import options
from sparkwright.measure.bench import CONCURRENCY, PROMPT_TOKENS


def add_arguments(parser: ArgumentParser) -> None:
    options.add(parser, "sparkwright bench --limit spark1 --concurrency 1,8 --html bench.html")
    flag = parser.add_argument
    flag("--concurrency", type=options.numbers(1, 256), default=CONCURRENCY, metavar="A,B",
         help=f"streams at once (default: {','.join(map(str, CONCURRENCY))})")  # fmt: skip
    flag("--prompt-tokens", type=options.numbers(16, 1 << 20), metavar="A,B",
         help=f"default: those of {','.join(map(str, PROMPT_TOKENS))} that fit the context")  # fmt: skip
    flag("--output-tokens", type=options.number(2, 16_384), default=256, metavar="N",
         help="of each reply (default: 256)")  # fmt: skip
    flag("--rounds", type=options.number(1, 100), default=3, metavar="N", help="requests for each stream (default: 3)")


def run(args: Namespace) -> int:
    from sparkwright.measure.bench import command

    return command.run(args)
