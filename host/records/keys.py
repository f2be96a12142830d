"""The keys of this host's server."""

import errno
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from host.contract import keys as key_file
from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import Manifest, id_of
from host.contract.roster import Roster, admitting, after_deploy, at, key_id, revoking

from . import store
from .locking import locked


def first(path: Path | None = None) -> str:
    return next(iter(key_file.parse(store.text(path or paths.KEYS))), "")


def knows_names(release: Manifest) -> bool:
    """The guard of a release from an older kit reads the keys file, and none of those beside it."""
    return "lib/answer_guard/usage.py" in release.files


def own_file(path: Path, release: Manifest) -> Path:
    """The file with the checks' or the owner's key, for this release."""
    return path if knows_names(release) and first(path) else paths.KEYS


def of_checks(release: Manifest) -> str:
    return first(own_file(paths.CHECKS_KEY, release))


def roster() -> Roster | None:
    """None if the file is damaged."""
    try:
        return store.read(paths.NAMED_KEYS, Roster) or Roster()
    except store.Damaged:
        return None


def named() -> dict[str, str]:
    return (roster() or Roster()).keys


def set_named(wanted: Roster) -> Roster:
    """Returns what the host held before."""
    return _edit(lambda held: after_deploy(held, wanted))


def admit(name: str, key_hash: str, expires: str | None = None) -> None:
    _edit(lambda held: admitting(held, name, key_hash, expires))


def revoke_expired() -> None:
    if (held := roster()) and at(held, datetime.now(UTC)).keys != held.keys:
        _edit(lambda held: held)


def revoke(name: str) -> bool:
    """Whether the name had a key here."""
    before = _edit(lambda held: revoking(held, [key_id(held.keys[name])] if name in held.keys else []))
    _require_revoked_keys_gone()
    return name in before.keys


def revoke_ids(ids: list[str]) -> list[str]:
    """Returns the names that lost their keys."""
    before = _edit(lambda held: revoking(held, ids))
    return [name for name, key_hash in before.keys.items() if key_id(key_hash) in ids]


def revoked_among(text: str) -> bool:
    """Whether these keys in clear include one that was revoked by name."""
    return not set(map(key_id, key_file.holders_in_clear(text))).isdisjoint((roster() or Roster()).revoked)


def valid_hashes() -> list[str]:
    """The files are read as the guard reads them, so one that is missing or damaged lets nobody in."""
    hashes: set[str] = set()
    for name, parse in {paths.KEYS.name: key_file.holders_in_clear, **key_file.BESIDE_THE_KEYS_FILE}.items():
        with suppress(OSError, ValueError):
            hashes.update(parse(paths.KEYS.with_name(name).read_text("utf-8")))
    return sorted(hashes)


def router_ids() -> list[str]:
    return sorted(map(id_of, key_file.of_routers(store.text(paths.KEYS))))


def trust_routers(keys: list[str], only_these: bool) -> None:
    write(paths.KEYS, key_file.with_routers(store.text(paths.KEYS), keys, only_these))


def write(path: Path, content: str) -> None:
    store.write_text(path, content, 0o640, group=paths.USER)


def _edit(change: Callable[[Roster], Roster]) -> Roster:
    """One change at a time, each to the latest roster, and none leaves an expired key in. Returns the one before."""
    with locked(paths.KEYS.parent):
        held = roster()
        if (changed := at(change(held or Roster()), datetime.now(UTC))) != held:
            try:
                store.write(paths.NAMED_KEYS, changed)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not paths.NAMED_KEYS.exists():
                    raise
                store.overwrite(paths.NAMED_KEYS, changed)  # revoking a key shortens the file, so that always fits
    return held or Roster()


def _require_revoked_keys_gone() -> None:
    for path in (paths.KEYS, paths.OWNER_KEY, paths.CHECKS_KEY):
        if revoked_among(store.text(path)):
            raise Problem(f"A revoked key still works, because it is also in {path} on the host. Delete it there.")
