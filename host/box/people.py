"""Lets people in: the owner with `connect`, and others by name."""

import json
from contextlib import suppress

from host.contract import paths
from host.contract.replies import Admission
from host.contract.servers import MAIN
from host.records import keys
from host.server import engine
from host.supervisor import status


def owners_key() -> str:
    served = engine.serving(MAIN)
    return keys.first(keys.own_file(paths.OWNER_KEY, served) if served else paths.OWNER_KEY)


def admit(name: str, key_hash: str, expires: str | None = None) -> Admission:
    keys.admit(name, key_hash, expires)
    return Admission(status.of_the_box(), _context_length())


def _context_length() -> int | None:
    """The server's own, which differs from the inventory's after a rollback."""
    if served := engine.serving(MAIN):
        with suppress(ValueError, LookupError, TypeError):
            listing = engine.request(served, "/v1/models", timeout=10)[1]
            return int(json.loads(listing)["data"][0]["max_model_len"])
    return None
