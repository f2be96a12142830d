"""Hides secrets: in other programs' output, and where a user has put them among a program's arguments."""

import re
from collections.abc import Iterable, Sequence

MASK = "**********"
SECRET_FLAG = re.compile(r"-[\w.-]*(token|key|secret|password)")


def redact(text: str, secrets: Iterable[str]) -> str:
    """Other programs' output, without the given values or any URL's credentials."""
    for secret in secrets:
        if len(secret) >= 8:  # shorter ones, such as "1", would match everywhere
            text = text.replace(secret, "****")
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)


def masked(arguments: Sequence[str]) -> list[str]:
    return [
        redact(argument, []) if secret is None else argument.removesuffix(secret) + MASK
        for argument, secret in zip(arguments, _secret_of_each(arguments), strict=True)
    ]


def secrets_among(arguments: Sequence[str]) -> list[str]:
    return [secret for secret in _secret_of_each(arguments) if secret]


def _secret_of_each(arguments: Sequence[str]) -> Iterable[str | None]:
    for before, argument in zip(["", *arguments], arguments, strict=False):
        flag, equals, value = argument.partition("=")
        if equals and SECRET_FLAG.fullmatch(flag):
            yield value
        elif SECRET_FLAG.fullmatch(before) and not argument.startswith("-"):
            yield argument
        else:
            yield None
