"""The formats of the files of keys, and whose each key is. Each release carries a copy.

A file of keys in clear has one on each line, and comments that start with #. People's keys are hashes, in a file of
their own: the guard of an older release would take a hash among the others for a key.
"""

import hashlib
import json
import re
from collections.abc import Callable
from functools import partial

COMMENT = re.compile(r"(^|\s)#.*")
FROM_A_ROUTER = " # from a router; each deploy rewrites this line"
# These lie beside the server's keys file.
NAMED_FILE, OWNER_FILE, CHECKS_FILE = "named-keys.json", "owner-key", "checks-key"
# No person's name starts with a bracket.
OWNER, CHECKS, ROUTER, UNNAMED = "(owner)", "(checks)", "(router)", "(api-keys)"

Holders = dict[str, str]  # names, by the hash of their key


def hashed(key: bytes) -> str:
    return f"sha256:{hashlib.sha256(key).hexdigest()}"


def parse(text: str) -> list[str]:
    lines = (COMMENT.sub("", line).strip() for line in text.removeprefix("\ufeff").splitlines())
    return [key for key in lines if key]


def of_routers(text: str) -> list[str]:
    return [key for line in text.splitlines() if line.endswith(FROM_A_ROUTER) for key in parse(line)]


def with_routers(text: str, keys: list[str], only_these: bool) -> str:
    kept = [line for line in text.splitlines() if not (only_these and line.endswith(FROM_A_ROUTER))]
    return "".join(f"{line}\n" for line in dict.fromkeys([*kept, *(key + FROM_A_ROUTER for key in keys)]))


def lacking(text: str, lines: list[str]) -> list[str]:
    """The lines whose key the text does not hold."""
    known = set(parse(text))
    return [line for line in lines if not known.issuperset(parse(line))]


def holders_in_clear(text: str, name: str = UNNAMED) -> Holders:
    routers = of_routers(text)
    return {hashed(key.encode()): ROUTER if key in routers else name for key in parse(text)}


def named_holders(text: str) -> Holders:
    """Raises ValueError if the file is damaged."""
    try:
        return {str(key_hash): name for name, key_hash in json.loads(text)["keys"].items()}
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("it holds no keys by name") from error


BESIDE_THE_KEYS_FILE: dict[str, Callable[[str], Holders]] = {
    NAMED_FILE: named_holders,
    OWNER_FILE: partial(holders_in_clear, name=OWNER),
    CHECKS_FILE: partial(holders_in_clear, name=CHECKS),
}
