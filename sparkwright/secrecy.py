"""Hides the secrets that a user has put among a program's arguments."""

import re
from collections.abc import Sequence

from host.contract.errors import redact

MASK = "**********"
SECRET_FLAG = re.compile(r"-[\w.-]*(token|key|secret|password)")


def masked(arguments: Sequence[str]) -> list[str]:
    shown = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        flag, equals, _ = argument.partition("=")
        if equals and SECRET_FLAG.fullmatch(flag):
            shown.append(f"{flag}={MASK}")
        elif SECRET_FLAG.fullmatch(before) and not argument.startswith("-"):
            shown.append(MASK)
        else:
            shown.append(redact(argument, []))
    return shown
