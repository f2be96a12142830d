from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = 'Example: eval "$(sparkwright completion bash)"'
    parser.add_argument("shell", choices=("bash", "zsh"))


def run(args: Namespace) -> int:
    import shtab

    from sparkwright.cli import COMMANDS, make_parser

    print(shtab.complete(make_parser(COMMANDS), args.shell))
    return 0
