"""Who has a key: the inventory says until when and where, and the hosts when each name last used one."""

from dataclasses import dataclass
from datetime import UTC, datetime

from host.contract.roster import key_id, shown, written
from host.contract.usage import Names, added
from sparkwright.inventory.target import Target
from sparkwright.table import Table


@dataclass
class Key:
    hash: str
    hosts: list[str]
    expires: str | None
    last_used: str | None = None

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= written(datetime.now(UTC))


def of(targets: list[Target]) -> dict[str, Key]:
    keys: dict[str, Key] = {}
    for target in targets:
        for name, key_hash in target.settings.keys.items():
            expires = target.key_expiries.get(key_id(key_hash))
            keys.setdefault(name, Key(key_hash, [], expires)).hosts.append(target.name)
    return dict(sorted(keys.items()))


def note_last_use(keys: dict[str, Key], usage: list[Names]) -> None:
    for name, counts in added(usage).items():
        if name in keys:
            keys[name].last_used = counts.last_used or None


def table(keys: dict[str, Key], hosts: int, all_were_read: bool) -> Table:
    rows = [
        (
            name,
            "never" if key.expires is None else shown(key.expires) + (", expired" if key.has_expired else ""),
            shown(key.last_used) if key.last_used else "never" if all_were_read else "unknown",
            key.hash[:19],
            ", ".join(key.hosts) if len(key.hosts) < hosts else "all",
        )
        for name, key in keys.items()
    ]
    return Table(("Name", "Expires", "Last use", "Hash", "Hosts"), rows, left=range(5))
