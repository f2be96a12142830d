from argparse import ArgumentParser, Namespace

from checks import arguments


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_to(parser)
    parser.set_defaults(parser=parser)


def run(args: Namespace) -> int:
    from checks import cli

    return cli.run(arguments.complete(args.parser, args))
