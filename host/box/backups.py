"""Gives what the inventory does not hold, and takes it back. A restore only adds: keys, records and revocations."""

import re
from datetime import datetime
from pathlib import Path

from host.contract import keys as key_file
from host.contract import paths
from host.contract.backup import Backup, Restored, lost_in_a_wipe, note_of_restored
from host.contract.errors import Problem
from host.contract.manifest import id_of
from host.contract.roster import Roster
from host.contract.servers import MAIN, NAME
from host.contract.usage import added
from host.records import history, keys, servers, store, usage


def make() -> Backup:
    return Backup(
        installation=_installation(),
        owner_keys=_lines(paths.OWNER_KEY),
        api_keys=_lines(paths.KEYS),
        verifications=list(history.newest_first(MAIN)),
        further_verifications={each.name: list(history.newest_first(each)) for each in servers.on_this_box()[1:]},
        usage=usage.days(),
        revoked_keys=(keys.roster() or Roster()).revoked,
    )


def restore(backup: Backup, revoked_keys_too: bool) -> Restored:
    _require_whole(backup)
    shut_out = keys.revoke_ids(backup.revoked_keys)
    was_wiped, added_keys, left_out = backup.installation != _installation(), 0, 0
    for path, lines in ((paths.OWNER_KEY, backup.owner_keys), (paths.KEYS, backup.api_keys)):
        missing = [line for line in key_file.lacking(store.text(path), lines) if not keys.revoked_among(line)]
        to_add = missing if revoked_keys_too else lost_in_a_wipe(missing, was_wiped, store.text(paths.RESTORED_KEYS))
        if to_add:
            keys.write(path, "".join(f"{line}\n" for line in to_add) + store.text(path))
            keys.write(paths.RESTORED_KEYS, store.text(paths.RESTORED_KEYS) + note_of_restored(to_add))
        added_keys, left_out = added_keys + len(to_add), left_out + len(missing) - len(to_add)
    kept = [
        history.keep(server, report | {"restored": True})
        for server, report in backup.all_verifications
        if not (history.folder(server, report["at"]) / history.REPORT).exists()
    ]
    before = _requests()
    usage.take_in(backup.usage)
    return Restored(added_keys, sum(path.exists() for path in kept), _requests() - before, left_out, shut_out)


def _require_whole(backup: Backup) -> None:
    try:
        for server, report in backup.all_verifications:
            datetime.fromisoformat(history.summary(report).at)
            if not (re.fullmatch(r"[\dT:.+-]+", report["at"]) and isinstance(report["only"], list)):
                raise ValueError
            if not re.fullmatch(NAME, server.name):
                raise ValueError
        if not all(re.fullmatch(usage.DAY, day) for day in backup.usage):
            raise ValueError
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
