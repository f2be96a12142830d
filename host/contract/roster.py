"""Who may use a host, and what a deploy makes of that when its inventory may be older than the host's knowledge."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Roster:
    keys: dict[str, str] = field(default_factory=dict)  # each name's hash
    issued: list[str] = field(default_factory=list)  # ids of the keys that `sparkwright keys` has seen
    revoked: list[str] = field(default_factory=list)  # ids of those that never work again


def key_id(key_hash: str) -> str:
    return key_hash.removeprefix("sha256:")[:12]


def revoking(roster: Roster, ids: Iterable[str]) -> Roster:
    revoked = {*roster.revoked, *ids}
    keys = {name: key_hash for name, key_hash in roster.keys.items() if key_id(key_hash) not in revoked}
    return Roster(keys, sorted(set(map(key_id, keys.values())) & set(roster.issued)), sorted(revoked))


def after_deploy(held: Roster, wanted: Roster) -> Roster:
    """The inventory's people, but for the revoked, and with those whose keys were issued in another checkout."""
    listed = revoking(wanted, held.revoked)
    known = {*wanted.issued, *map(key_id, wanted.keys.values())}
    elsewhere = set(held.issued) - known
    newer = {name: key_hash for name, key_hash in held.keys.items() if key_id(key_hash) in elsewhere}
    return revoking(Roster(newer | listed.keys, [*held.issued, *wanted.issued]), listed.revoked)
