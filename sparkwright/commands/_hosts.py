"""The options that choose hosts."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from sparkwright import inventory


def add_options(parser: ArgumentParser, example: str) -> None:
    parser.epilog = f"Example: {example}"
    parser.add_argument("-i", "--inventory", type=Path, default=Path("inventory"), help="default: ./inventory")
    parser.add_argument("--limit", action="append", default=[], metavar="HOSTS", help="names, globs or groups")


def chosen(args: Namespace) -> list[inventory.Target]:
    return inventory.select(inventory.load(args.inventory), args.limit)
