"""Gives a person a key: its hash goes into the inventory and to the hosts, and the key itself into a hand-out."""

import secrets
from collections.abc import Callable

from pyinfra.api import Host

from host.contract.keys import hashed
from host.contract.replies import Admission
from sparkwright import remote
from sparkwright.clients import handout
from sparkwright.errors import BadInput
from sparkwright.inventory.target import Target
from sparkwright.remote import connections
from sparkwright.settings import people


def add(
    name: str, everyone: list[Target], chosen: list[Target], show: Callable[[handout.Handout], None]
) -> dict[str, Admission]:
    """Returns what each host said that took the key. The hand-out is shown even after Ctrl-C."""
    key, folder = f"sk-{secrets.token_hex(24)}", chosen[0].folder
    if any(name in target.settings.keys for target in everyone):
        raise BadInput(f"{name} has a key already. To replace it, revoke it first.")
    handout.make(name, key, everyone, {})  # raises any error now, before the key is stored
    people.add(folder, name, hashed(key.encode()))
    admissions, taken_on = dict[str, Admission](), list[str]()

    def admit(host: Host) -> None:
        if name in remote.supervisor(host).status().named_keys:
            taken_on.append(host.name)
        elif not taken_on:
            admissions[host.name] = remote.supervisor(host).admit_key(name=name, key_hash=hashed(key.encode()))

    try:
        connections.on_each(chosen, admit)
    finally:
        if taken_on:
            people.remove(folder, name)
        else:
            show(handout.make(name, key, everyone, admissions))
    if taken_on:
        remedy = "Update your checkout. To replace the key, revoke it first."
        raise BadInput(f"{name} has a key on {', '.join(taken_on)} that this inventory does not list. {remedy}")
    return admissions
