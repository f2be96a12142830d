"""Who may use a host, and what a deploy makes of that when its inventory may be older than the host's knowledge."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime


@dataclass(frozen=True)
class Roster:
    keys: dict[str, str] = field(default_factory=dict)  # each name's hash
    issued: list[str] = field(default_factory=list)  # ids of the keys that `sparkwright keys` has seen
    revoked: list[str] = field(default_factory=list)  # ids of those that never work again
    expiries: dict[str, str] = field(default_factory=dict)  # by id, as times in UTC that sort as text


def key_id(key_hash: str) -> str:
    return key_hash.removeprefix("sha256:")[:12]


def revoking(roster: Roster, ids: Iterable[str]) -> Roster:
    revoked = {*roster.revoked, *ids}
    keys = {name: key_hash for name, key_hash in roster.keys.items() if key_id(key_hash) not in revoked}
    living = set(map(key_id, keys.values()))
    expiries = {each: when for each, when in roster.expiries.items() if each in living}
    return Roster(keys, sorted(living & set(roster.issued)), sorted(revoked), expiries)


def at(roster: Roster, now: datetime) -> Roster:
    """An expired key is a revoked one, so no guard needs to know of expiry, and no clock can bring a key back."""
    return revoking(roster, [each for each, when in roster.expiries.items() if when <= written(now)])


def written(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds")


def shown(when: str) -> str:
    return f"{datetime.fromisoformat(when):%F %R} UTC"


def admitting(held: Roster, name: str, key_hash: str, expires: str | None) -> Roster:
    expiries = _earliest(held.expiries, {key_id(key_hash): expires} if expires else {})
    return revoking(Roster(held.keys | {name: key_hash}, [*held.issued, key_id(key_hash)], [], expiries), held.revoked)


def after_deploy(held: Roster, wanted: Roster) -> Roster:
    """The inventory's people, but for the revoked, and with those whose keys were issued in another checkout."""
    listed = revoking(wanted, held.revoked)
    known = {*wanted.issued, *map(key_id, wanted.keys.values())}
    elsewhere = set(held.issued) - known
    newer = {name: key_hash for name, key_hash in held.keys.items() if key_id(key_hash) in elsewhere}
    expiries = _earliest(held.expiries, wanted.expiries)
    return revoking(Roster(newer | listed.keys, [*held.issued, *wanted.issued], [], expiries), listed.revoked)


def _earliest(ours: dict[str, str], theirs: dict[str, str]) -> dict[str, str]:
    """Either side may be out of date, so neither can make a key last longer."""
    return ours | {each: min(when, ours.get(each, when)) for each, when in theirs.items()}
