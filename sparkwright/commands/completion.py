from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = 'Example: eval "$(sparkwright completion bash)"'
    parser.add_argument("shell", choices=("bash", "zsh"))


def run(args: Namespace) -> int:
    import shtab

    from sparkwright.cli import COMMANDS, make_parser

    script = shtab.complete(make_parser(COMMANDS), args.shell)
    print(script.replace("\ncomplete ", "\ncomplete -o default "))  # file names, where nothing else fits
    return 0
