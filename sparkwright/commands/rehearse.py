from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright rehearse --keep. It ends with a command that reaches the hosts."
    parser.add_argument("--hosts", type=int, choices=range(1, 9), default=1, metavar="N", help="1 to 8; default 1")
    parser.add_argument("--keep", action="store_true", help="leave them up; the inventory is .rehearsal/inventory")
    parser.add_argument("--down", action="store_true", help="remove the hosts that --keep left")


def run(args: Namespace) -> int:
    from rehearsal import run

    return run.take_down() if args.down else run.rehearse(args.hosts, args.keep)
