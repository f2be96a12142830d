"""The options that choose hosts. Commands import pydantic and pyinfra only as they run, which keeps help quick."""

import os
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from host.contract.servers import MAIN, NAME, Server
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose

if TYPE_CHECKING:
    from sparkwright.inventory.target import Target

Host = Any  # pyinfra's


def add_options(parser: ArgumentParser, example: str) -> None:
    parser.epilog = f"Example: {example}"
    parser.add_argument("-i", "--inventory", type=Path, default=Path("inventory"), help="default: ./inventory")
    parser.add_argument("--limit", action="append", default=[], metavar="HOSTS", help="a pattern, as in Ansible")
    parser.add_argument("--vault-password-file", type=Path, metavar="FILE", help="for an Ansible vault")
    parser.add_argument("--ask-vault-pass", action="store_true", help="ask for the vault's password")


def add_data_option(parser: ArgumentParser) -> None:
    parser.add_argument("--data", action="append", default=[], metavar="KEY=VALUE", help="override a setting")


def add_server_option(parser: ArgumentParser, default: str = "all") -> None:
    text = f"main, or one of spark_also_serve; default: {default}"
    parser.add_argument(
        "--server", type=_server, default=MAIN if default == MAIN.name else None, metavar="NAME", help=text
    )


def _server(name: str) -> Server:
    if not re.fullmatch(NAME, name):
        raise ArgumentTypeError("that is no server's name. `sparkwright status` lists them")
    return Server(name)


def add_now_option(parser: ArgumentParser) -> None:
    parser.add_argument("--now", action="store_true", help="do not wait for running replies; they end with an error")


def add_yes_option(parser: ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask, even in a terminal")


def agrees(args: Namespace, question: str) -> bool:
    """It asks only in a terminal."""
    if args.yes or not sys.stdin.isatty():
        return True
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def export_vault_options(args: Namespace) -> None:
    """As Ansible's own environment variables, which reach it through `pyinfra` too."""
    if args.vault_password_file:
        if not args.vault_password_file.exists():
            raise BadInput("--vault-password-file: there is no such file.")
        os.environ["ANSIBLE_VAULT_PASSWORD_FILE"] = str(args.vault_password_file)
    if args.ask_vault_pass:
        os.environ["ANSIBLE_ASK_VAULT_PASS"] = "true"


def chosen(
    args: Namespace, purpose: Purpose = Purpose.DEPLOY, overrides: Mapping[str, object] | None = None
) -> "list[Target]":
    from sparkwright import inventory

    export_vault_options(args)
    return inventory.select(inventory.load(args.inventory, overrides, purpose), args.limit)


def sparks(args: Namespace, purpose: Purpose = Purpose.DEPLOY) -> "list[Target]":
    """Without the hosts that are only routers."""
    if found := [target for target in chosen(args, purpose) if target.serves]:
        return found
    raise BadInput("--limit chooses only routers, and this command is for Sparks.")


def servers(args: Namespace, purpose: Purpose = Purpose.USE) -> "list[Target]":
    """A cluster's head stands for all of its nodes."""
    targets = sparks(args, purpose)
    if found := [target for target in targets if target.answers]:
        return found
    raise BadInput(f"{targets[0].name} is a cluster's worker. Choose its head: --limit {targets[0].cluster[0].name}.")


def the_one(targets: "list[Target]") -> "Target":
    first, *others = targets
    if others:
        raise BadInput(f"This takes one host. Choose it, as in --limit {first.name}.")
    return first


def on_each(targets: "list[Target]", work: Callable[[Host], None], stop_at_failure: bool = False) -> int:
    from sparkwright.remote import connections

    return connections.on_each(targets, work, stop_at_failure)
