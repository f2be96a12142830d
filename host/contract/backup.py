"""What a host knows, and the inventory does not."""

from dataclasses import dataclass, field

from . import keys
from .roster import key_id
from .servers import MAIN, Server
from .usage import Day
from .wire import Json


@dataclass(frozen=True)
class Backup:
    installation: str = ""  # an id that a wipe changes
    router_installation: str = ""
    owner_keys: list[str] = field(default_factory=list)  # these three hold the lines of a file of keys
    api_keys: list[str] = field(default_factory=list)
    router_keys: list[str] = field(default_factory=list)
    verifications: list[Json] = field(default_factory=list)
    usage: dict[str, Day] = field(default_factory=dict)
    revoked_keys: list[str] = field(default_factory=list)  # ids of named keys
    further_verifications: dict[str, list[Json]] = field(default_factory=dict)  # by the name of the server
    at: str = ""  # when the host was read

    @property
    def all_verifications(self) -> list[tuple[Server, Json]]:
        by_server = {MAIN.name: self.verifications} | self.further_verifications
        return [(Server(name), report) for name, reports in by_server.items() for report in reports]


@dataclass(frozen=True)
class Restored:
    """How many of each the host lacked."""

    keys: int
    verifications: int
    requests: int
    keys_left_out: int  # that were taken away since, on a host that was not wiped
    shut_out: list[str] = field(default_factory=list)  # names whose keys the backup knows to be revoked


def lost_in_a_wipe(missing: list[str], was_wiped: bool, restored_before: str) -> list[str]:
    """Of a backup's lines of keys that a host lacks, those that nobody has deleted there on purpose."""
    return [line for line in missing if was_wiped and note_of_restored([line]).strip() not in restored_before]


def note_of_restored(lines: list[str]) -> str:
    """One id a line, for the host's record of the keys that a restore has brought back."""
    return "".join(f"{key_id(key_hash)}\n" for key_hash in keys.holders_in_clear("\n".join(lines)))
