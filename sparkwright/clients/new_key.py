"""Gives a person a key: its hash goes into the inventory and to the hosts, and the key itself into a hand-out."""

import secrets
from collections.abc import Callable
from functools import partial

from pyinfra.api import Host

from host.contract.keys import hashed
from host.contract.replies import Admission
from sparkwright import remote
from sparkwright.clients import handout, key_list
from sparkwright.clients.handout import Handout
from sparkwright.errors import BadInput
from sparkwright.inventory.target import Target
from sparkwright.remote import connections
from sparkwright.settings import people


def add(
    name: str, expires: str | None, everyone: list[Target], chosen: list[Target], show: Callable[[Handout], None]
) -> dict[str, Admission]:
    """Returns what each host said that took the key. The hand-out is shown even after Ctrl-C."""
    key, folder = f"sk-{secrets.token_hex(24)}", chosen[0].folder
    key_hash, known = hashed(key.encode()), key_list.of(everyone).get(name)
    if known and not known.has_expired:
        raise BadInput(f"{name} has a key already. To replace it, revoke it first.")
    handout.make(name, key, everyone, {})  # raises any error now, before the key is stored
    if known:
        people.remove(folder, name)
    people.add(folder, name, key_hash, expires)
    admissions, taken_on = dict[str, Admission](), list[str]()

    def admit(host: Host) -> None:
        supervisor = remote.supervisor(host)
        if name in supervisor.status().named_keys:
            taken_on.append(host.name)
        elif not taken_on:
            # A call of its own, so that a supervisor which would not end the key refuses it.
            call = partial(supervisor.admit_expiring_key, expires=expires) if expires else supervisor.admit_key
            admissions[host.name] = call(name=name, key_hash=key_hash)

    try:
        connections.on_each(chosen, admit)
    finally:
        if taken_on:
            people.remove(folder, name)
        else:
            show(handout.make(name, key, everyone, admissions, expires))
    if taken_on:
        remedy = "Update your checkout. To replace the key, revoke it first."
        raise BadInput(f"{name} has a key on {', '.join(taken_on)} that this inventory does not list. {remedy}")
    return admissions
