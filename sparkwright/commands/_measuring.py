"""The flags that `bench`, `ladder` and `tune` share."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from checks import arguments
from sparkwright.commands import _hosts
from sparkwright.errors import BadInput


def add(parser: ArgumentParser, example: str) -> None:
    _hosts.add_options(parser, example)
    flag = parser.add_argument
    flag("--url", type=arguments.address, help="measure this endpoint, not the inventory's hosts")
    flag("--model", metavar="NAME", help="at a URL; default: the first in /v1/models")
    flag("--api-key-file", dest="keys", action="append", default=[], type=arguments.key_file, metavar="FILE",
         help="for a URL; default: the key in OPENAI_API_KEY")  # fmt: skip
    add_outputs(parser)


def add_outputs(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("--json", type=arguments.output, metavar="FILE", help="write the results as JSON")
    flag("--html", type=arguments.output, metavar="FILE", help="write them as one page with plots")


def refuse_overwriting(args: Namespace, inputs: Sequence[str | Path]) -> None:
    """Refuses results that would be written over an input, or over each other."""
    if args.json and args.json == args.html:
        raise BadInput("--json and --html name the same file. Give each its own.")
    for path in inputs:
        if Path(os.path.realpath(path)) in (args.json, args.html):
            raise BadInput(f"{path} is read by this command. Give --json and --html other names.")


def keys_for(args: Namespace, urls: int, uses_inventory: bool) -> list[str | None]:
    """A key for each URL. Flags that choose no server of this measurement are refused."""
    if not uses_inventory and (args.limit or args.inventory != Path("inventory")):
        raise BadInput("-i and --limit choose hosts, and this command line measures none. Leave them out.")
    if not urls and (args.keys or args.model):
        raise BadInput("--model and --api-key-file go with a URL; a host knows its own. Leave them out.")
    if len(args.keys) not in (0, 1, urls):
        raise BadInput("Give --api-key-file once, or once for each URL.")
    try:
        keys = args.keys or [arguments.environment_key() if urls else None]
    except ArgumentTypeError as error:
        raise BadInput(f"{error}.") from None
    return keys if len(keys) == urls else keys * urls


def number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or not least <= int(text) <= most:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def numbers(least: int, most: int, longest: int = 12) -> Callable[[str], list[int]]:
    def parse(text: str) -> list[int]:
        words = _words(text)
        if any(word.startswith("0") for word in words[1:]):  # as in 1,024
            raise ArgumentTypeError(f"commas separate the numbers in {text!r}; write 1024, not 1,024")
        if len(found := sorted(set(map(number(least, most), words)))) > longest:
            raise ArgumentTypeError(f"give at most {longest} numbers")
        return found

    return parse


def names(known: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        words = _words(text.lower())
        if unknown := [word for word in words if word not in (*known, "all")]:
            raise ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(known)} or all")
        return [name for name in known if name in words or "all" in words]

    return parse


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split() or [text]
