"""The format of a keys file: one key on each line, and comments that start with #. Each release carries a copy."""

import re

COMMENT = re.compile(r"(^|\s)#.*")
FROM_A_ROUTER = " # from a router; each deploy rewrites this line"


def parse(text: str) -> list[str]:
    lines = (COMMENT.sub("", line).strip() for line in text.removeprefix("\ufeff").splitlines())
    return [key for key in lines if key]


def of_routers(text: str) -> list[str]:
    return [key for line in text.splitlines() if line.endswith(FROM_A_ROUTER) for key in parse(line)]


def with_routers(text: str, keys: list[str], only_these: bool) -> str:
    kept = [line for line in text.splitlines() if not (only_these and line.endswith(FROM_A_ROUTER))]
    return "".join(f"{line}\n" for line in dict.fromkeys([*kept, *(key + FROM_A_ROUTER for key in keys)]))
