"""Gives what the inventory does not hold, and takes it back. A restore only ever adds."""

import re
from datetime import datetime
from pathlib import Path

from host.contract import keys as key_file
from host.contract import paths
from host.contract.backup import Backup, Restored
from host.contract.errors import Problem
from host.contract.manifest import id_of
from host.contract.usage import added
from host.records import history, keys, store, usage


def make() -> Backup:
    return Backup(
        installation=_installation(),
        owner_keys=_lines(paths.OWNER_KEY),
        api_keys=_lines(paths.KEYS),
        verifications=list(history.newest_first()),
        usage=usage.days(),
    )


def restore(backup: Backup, revoked_keys_too: bool) -> Restored:
    _require_whole(backup)
    # On the installation that the backup is from, a key that is missing has been revoked since.
    with_keys = revoked_keys_too or backup.installation != _installation()
    missing_keys = 0
    for path, lines in ((paths.OWNER_KEY, backup.owner_keys), (paths.KEYS, backup.api_keys)):
        missing = key_file.lacking(store.text(path), lines)
        missing_keys += len(missing)
        if missing and with_keys:
            keys.write(path, "".join(f"{line}\n" for line in missing) + store.text(path))
    reports = [each for each in backup.verifications if not (history.folder(each["at"]) / history.REPORT).exists()]
    kept = [history.keep(report) for report in reports]
    before = _requests()
    paths.USAGE.mkdir(mode=0o700, exist_ok=True)
    usage.take_in(backup.usage)
    return Restored(
        keys=missing_keys if with_keys else 0,
        verifications=sum(path.exists() for path in kept),
        requests=_requests() - before,
        keys_left_out=0 if with_keys else missing_keys,
    )


def _require_whole(backup: Backup) -> None:
    try:
        for report in backup.verifications:
            datetime.fromisoformat(history.summary(report).at)
            if not (re.fullmatch(r"[\dT:.+-]+", report["at"]) and isinstance(report["only"], list)):
                raise ValueError
        for day, starts in backup.usage.items():
            if not (re.fullmatch(usage.DAY, day) and usage.is_whole(starts)):
                raise ValueError
        "".join([*backup.owner_keys, *backup.api_keys]).encode()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Problem("The backup holds a damaged record, and nothing was changed. Use another one.") from error


def _installation() -> str:
    return id_of(keys.first(paths.CHECKS_KEY))


def _lines(path: Path) -> list[str]:
    """With their comments, which say whose they are. A router's come back with a deploy."""
    lines = store.text(path).splitlines()
    return [line for line in lines if key_file.parse(line) and not key_file.of_routers(line)]


def _requests() -> int:
    return sum(counts.requests for counts in added(usage.report().days.values()).values())
