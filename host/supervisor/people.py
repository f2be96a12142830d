"""Lets people in: the owner with `connect`, and others by name."""

import json
from contextlib import suppress

from host.contract import paths
from host.contract.replies import Admission
from host.records import keys
from host.server import engine

from .status import status


def owners_key() -> str:
    now = engine.running()
    return keys.first(keys.own_file(paths.OWNER_KEY, engine.served(now)) if now else paths.OWNER_KEY)


def admit(name: str, key_hash: str) -> Admission:
    keys.admit(name, key_hash)
    return Admission(status(), _context_length())


def _context_length() -> int | None:
    """The server's own, which differs from the inventory's after a rollback."""
    if now := engine.running():
        with suppress(ValueError, LookupError, TypeError):
            listing = engine.request(engine.served(now), "/v1/models", timeout=10)[1]
            return int(json.loads(listing)["data"][0]["max_model_len"])
    return None
