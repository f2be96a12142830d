"""A host as an inventory writes it: a name, with ranges such as spark[01:04] and perhaps a port."""

import itertools
import math
import re
import string

from sparkwright.inventory.target import LOCAL

MAX_HOSTS = 5000  # that all the ranges of an inventory stand for
RANGE = re.compile(r"\[([^\[\]]*)\]")
BOUNDS = re.compile(r"(?:([0-9]{0,9}):([0-9]{1,9})|([a-zA-Z]):([a-zA-Z]))(?::([1-9][0-9]{0,8}))?")
WITH_PORT = re.compile(r"(?:\[(?P<bracketed>.+)\]|(?P<bare>(?:[^:\[\]]|\[[^\[\]]*\])+)):(?P<port>[0-9]{1,9})")


def expand(pattern: str, room: int) -> tuple[list[str], int | None]:
    """The names and the port. A ValueError holds the remedy."""
    port = None
    if found := WITH_PORT.fullmatch(pattern):
        pattern, port = found["bracketed"] or found["bare"], int(found["port"])
    pieces = RANGE.split(pattern)
    choices = [_members(piece, room) if index % 2 else [piece] for index, piece in enumerate(pieces)]
    if len(pieces) > 1 and math.prod(map(len, choices)) > room:
        raise _too_many()
    is_plain = re.fullmatch(r"[^\[\]\s/,=\0]{0,255}", "".join(pieces[::2])) and 0 < len(pattern) < 256
    if not is_plain or (pattern.startswith("@") and pattern != LOCAL) or re.fullmatch(r"[^:]*:|-+", pattern):
        raise ValueError(f'write one plain host name a line, or "{LOCAL}"')
    return ["".join(parts) for parts in itertools.product(*choices)], port


def _members(bounds: str, room: int) -> list[str]:
    members = []
    if found := BOUNDS.fullmatch(bounds):
        first, last, first_letter, last_letter, step = found.groups()
        if first_letter:
            letters = string.ascii_letters
            members = list(letters[letters.index(first_letter) : letters.index(last_letter) + 1 : int(step or 1)])
        elif not first.startswith("0") or len(first) in (1, len(last)):
            numbers = range(int(first or 0), int(last) + 1, int(step or 1))
            if len(numbers) > room:
                raise _too_many()
            members = [str(number).zfill(len(first)) for number in numbers]
    if not members:
        raise ValueError("write a range from low to high, as [1:4], [01:12] or [a:d]")
    return members


def _too_many() -> ValueError:
    return ValueError(f"the ranges stand for more than {MAX_HOSTS:,} hosts. Narrow them")
