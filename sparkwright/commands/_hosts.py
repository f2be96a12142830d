"""The options that choose hosts. Commands import pydantic and pyinfra only as they run, which keeps help quick."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparkwright.errors import BadInput

if TYPE_CHECKING:
    from sparkwright.inventory import Target

Host = Any  # pyinfra's


def add_options(parser: ArgumentParser, example: str) -> None:
    parser.epilog = f"Example: {example}"
    parser.add_argument("-i", "--inventory", type=Path, default=Path("inventory"), help="default: ./inventory")
    parser.add_argument("--limit", action="append", default=[], metavar="HOSTS", help="names, globs or groups")


def chosen(args: Namespace, **overrides: object) -> "list[Target]":
    from sparkwright import inventory

    return inventory.select(inventory.load(args.inventory, overrides), args.limit)


def the_one(args: Namespace) -> "Target":
    first, *others = chosen(args, spark_bundle=None)
    if others:
        raise BadInput(f"This takes one host. Choose it, as in --limit {first.name}.")
    return first


def on_each(args: Namespace, work: Callable[[Host], None], stop_at_failure: bool = False) -> int:
    """For work that needs no bundle: its disk may be unplugged by now."""
    from sparkwright import connections

    return connections.on_each(chosen(args, spark_bundle=None), work, stop_at_failure)
