"""Takes a person's key out of the inventory and off the hosts.

It takes no lease, so that it never waits for a deploy. No deploy undoes it: see host/contract/roster.py.
"""

from dataclasses import dataclass
from pathlib import Path

from pyinfra.api import Host

from host.contract.roster import key_id
from sparkwright import inventory, remote
from sparkwright.errors import BadInput
from sparkwright.inventory.target import Target
from sparkwright.purpose import Purpose
from sparkwright.remote import connections
from sparkwright.settings import people


@dataclass(frozen=True)
class Revocation:
    had_it: dict[str, bool]  # by each host that was reached
    missed: list[str]  # the hosts that were not
    left_to_do: list[str]  # by hand


def revoke(name: str, inventory_path: Path, everyone: list[Target], chosen: list[Target]) -> Revocation:
    hashes = {each.settings.keys[name] for each in everyone if name in each.settings.keys}
    left_to_do = _take_out_of_the_inventory(inventory_path, chosen[0].folder, name, hashes)
    had_it = dict[str, bool]()

    def take_off(host: Host) -> None:
        had_one = remote.supervisor(host).revoke_key(name=name)
        if hashes and not had_one:  # a deploy may be about to bring the key, or have brought it under another name
            had_one = bool(remote.supervisor(host).revoke_key_ids(ids=list(map(key_id, hashes))))
        had_it[host.name] = had_one

    connections.on_each(chosen, take_off)
    missed = [each.name for each in everyone if each.serves and each.name not in had_it]
    if not (hashes or left_to_do or missed or any(had_it.values())):
        raise BadInput(f"{name} has no key, in the inventory or on a host. See `sparkwright keys list`.")
    return Revocation(had_it, missed, left_to_do)


def _take_out_of_the_inventory(path: Path, folder: Path, name: str, hashes: set[str]) -> list[str]:
    """Returns what the user has to do by hand. A file that cannot be edited must not keep the key working."""
    try:
        if hashes or name in people.read(folder):
            people.remove(folder, name, hashes)
    except BadInput as error:
        return [f"{error} Run this again once that is mended, or a deploy to a wiped box would let {name} in."]
    by_hand = [each for each in inventory.load(path, purpose=Purpose.RESCUE) if name in each.settings.keys]
    return [
        f"{where}: spark_keys still has {name}, whom a deploy to a wiped box would let in. Delete the entry."
        for where in dict.fromkeys(each.where["spark_keys"] for each in by_hand)
    ]
