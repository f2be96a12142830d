import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sparkwright.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright lock 0.28.0. uv's own variables, such as UV_DEFAULT_INDEX, apply."
    parser.add_argument("version", metavar="VERSION")
    parser.add_argument("-i", "--inventory", type=Path, default=Path("inventory"), help="locks go into its locks/")
    parser.add_argument("--exclude-newer", metavar="DATE", help="use only wheels published before this date")
    parser.add_argument(
        "--exclude-newer-package",
        metavar="NAME=DATE",
        action="append",
        default=[],
        help="another date for one package, as for a security fix",
    )


def run(args: Namespace) -> int:
    from sparkwright.release import locks
    from sparkwright.settings import VERSION

    if not re.fullmatch(VERSION, args.version):
        raise BadInput(f"{args.version} is not a full version, such as 0.27.1.")
    if not args.inventory.exists():
        raise BadInput(f"{args.inventory}: no such inventory. Name yours with -i.")
    folder = (args.inventory if args.inventory.is_dir() else args.inventory.parent) / "locks"
    dates = [f"--exclude-newer={args.exclude_newer}"] if args.exclude_newer else []
    dates += [f"--exclude-newer-package={each}" for each in args.exclude_newer_package]
    for path, text in locks.make(args.version, folder, dates).items():
        print(f"{path}: {text.count('==')} wheels")
    return 0
