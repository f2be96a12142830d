"""The keys of this host's server."""

from dataclasses import dataclass
from pathlib import Path

from host.contract import keys as key_file
from host.contract import paths
from host.contract.manifest import Manifest, id_of

from . import store
from .locking import locked


@dataclass(frozen=True)
class Named:
    keys: dict[str, str]  # each name's hash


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


def named() -> dict[str, str] | None:
    """None if the file is damaged."""
    try:
        return (store.read(paths.NAMED_KEYS, Named) or Named({})).keys
    except store.Damaged:
        return None


def set_named(keys: dict[str, str]) -> None:
    with locked(paths.KEYS.parent):
        _store(keys)


def admit(name: str, key_hash: str) -> None:
    with locked(paths.KEYS.parent):
        _store((named() or {}) | {name: key_hash})


def revoke(name: str) -> bool:
    """Whether the name had a key here."""
    with locked(paths.KEYS.parent):
        keys = named() or {}
        if had_one := name in keys:
            _store({other: key_hash for other, key_hash in keys.items() if other != name})
    return had_one


def router_ids() -> list[str]:
    return sorted(map(id_of, key_file.of_routers(store.text(paths.KEYS))))


def trust_routers(keys: list[str], only_these: bool) -> None:
    write(paths.KEYS, key_file.with_routers(store.text(paths.KEYS), keys, only_these))


def write(path: Path, content: str) -> None:
    store.write_text(path, content, 0o640, group=paths.USER)


def _store(keys: dict[str, str]) -> None:
    if keys:
        paths.USAGE.mkdir(mode=0o700, exist_ok=True)
    store.write(paths.NAMED_KEYS, Named(keys))
