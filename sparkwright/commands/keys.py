import json
import os
import secrets
import stat
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from host.contract.keys import hashed
from host.contract.replies import Admission
from host.contract.roster import key_id
from sparkwright.commands import _hosts
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose

if TYPE_CHECKING:
    from sparkwright.inventory.target import Target


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright keys add ann"
    actions = parser.add_subparsers(dest="action", required=True, metavar="{add,list,revoke}")
    add = actions.add_parser("add", help="make a key, send its hash to the hosts, and print it once with a hand-out")
    _hosts.add_options(add, "sparkwright keys add ann >for-ann.txt")
    add.add_argument("name", metavar="NAME")
    add.add_argument("--json", action="store_true", help="print one line with name, api_key, base_url and model")
    listing = actions.add_parser("list", help="list the inventory's names, without connecting")
    _hosts.add_options(listing, "sparkwright keys list")
    listing.add_argument("--json", action="store_true", help="print {name: {hash, hosts}}")
    revoke = actions.add_parser("revoke", help="take a key out of the inventory, and off every host at once")
    _hosts.add_options(revoke, "sparkwright keys revoke ann. It exits 1 if the key may still work somewhere.")
    revoke.add_argument("name", metavar="NAME")


def run(args: Namespace) -> int:
    from sparkwright import inventory

    # A revocation must not wait for some other setting to be mended.
    purpose = Purpose.RESCUE if args.action == "revoke" else Purpose.USE
    _hosts.export_vault_options(args)
    everyone = inventory.load(args.inventory, purpose=purpose)
    if not (chosen := [each for each in inventory.select(everyone, args.limit) if each.serves]):
        raise BadInput("--limit chooses only routers, and it is the Sparks that judge keys.")
    return {"add": _add, "list": _list, "revoke": _revoke}[args.action](args, everyone, chosen)


def _add(args: Namespace, everyone: "list[Target]", chosen: "list[Target]") -> int:
    from sparkwright import remote
    from sparkwright.clients import handout
    from sparkwright.settings import people

    name, key, folder = _name(args), f"sk-{secrets.token_hex(24)}", chosen[0].folder
    if any(name in target.settings.keys for target in everyone):
        raise BadInput(f"{name} has a key already. To replace it, revoke it first.")
    handout.make(name, key, everyone, {})  # whatever it refuses, it does so before there is a key to lose
    people.add(folder, name, hashed(key.encode()))
    admissions, taken_on = dict[str, Admission](), list[str]()

    def admit(host: _hosts.Host) -> None:
        if name in remote.supervisor(host).status().named_keys:
            taken_on.append(host.name)
        elif not taken_on:
            admissions[host.name] = remote.supervisor(host).admit_key(name=name, key_hash=hashed(key.encode()))

    try:
        status = _hosts.on_each(chosen, admit)
    finally:  # on Ctrl-C too
        if taken_on:
            people.remove(folder, name)
        else:
            page = handout.make(name, key, everyone, admissions)
            _keep_output_private()
            print(json.dumps(page.fields) if args.json else page.text, flush=True)
    if taken_on:
        remedy = "Update your checkout. To replace the key, revoke it first."
        raise BadInput(f"{name} has a key on {', '.join(taken_on)} that this inventory does not list. {remedy}")
    _say(f"The key is shown only this once. Its hash is in {folder / people.FILE}: commit that.", *page.warnings)
    if missed := [each.name for each in everyone if each.serves and each.name not in admissions]:
        _say(f"It does not work on {', '.join(missed)} until the next deploy.")
    return status or int(any(each.status.refuses_named_keys for each in admissions.values()))


def _list(args: Namespace, _: "list[Target]", chosen: "list[Target]") -> int:
    hashes = dict(sorted(item for target in chosen for item in target.settings.keys.items()))
    hosts = {name: [target.name for target in chosen if name in target.settings.keys] for name in hashes}
    if args.json:
        print(json.dumps({name: {"hash": hashes[name], "hosts": hosts[name]} for name in hashes}, indent=2))
        return 0
    for name, key_hash in hashes.items():
        only_some = f"  (on {', '.join(hosts[name])})" if len(hosts[name]) < len(chosen) else ""
        print(f"{key_hash[:19]}  {name}{only_some}")
    if not hashes:
        _say("Nobody has a named key. `sparkwright keys add NAME` makes one.")
    return 0


def _revoke(args: Namespace, everyone: "list[Target]", chosen: "list[Target]") -> int:
    """It takes no lease, so that it never waits for a deploy. No deploy undoes it: see host/contract/roster.py."""
    from sparkwright import remote

    name, had_it = _name(args), dict[str, bool]()
    hashes = {each.settings.keys[name] for each in everyone if name in each.settings.keys}
    left_to_do = _take_out_of_the_inventory(args, chosen[0].folder, name, hashes)

    def revoke(host: _hosts.Host) -> None:
        had_one = remote.supervisor(host).revoke_key(name=name)
        if hashes and not had_one:  # a deploy may be about to bring the key, or have brought it under another name
            had_one = bool(remote.supervisor(host).revoke_key_ids(ids=list(map(key_id, hashes))))
        had_it[host.name] = had_one

    _hosts.on_each(chosen, revoke)
    missed = [each.name for each in everyone if each.serves and each.name not in had_it]
    if not (hashes or left_to_do or missed or any(had_it.values())):
        raise BadInput(f"{name} has no key, in the inventory or on a host. See `sparkwright keys list`.")
    for host, had_one in had_it.items():
        print(f"{host}: {f'Revoked the key of {name}' if had_one else f'{name} has no key here'}.")
    if missed:
        _say(f"The key may STILL WORK on {', '.join(missed)}. Run this again, or deploy, once that can be reached.")
    if left_to_do:
        _say(*left_to_do)
    return int(bool(missed or left_to_do))


def _take_out_of_the_inventory(args: Namespace, folder: Path, name: str, hashes: set[str]) -> list[str]:
    """Returns what the user has to do by hand. A file that cannot be edited must not keep the key working."""
    from sparkwright import inventory
    from sparkwright.settings import people

    try:
        if hashes or name in people.read(folder):
            people.remove(folder, name, hashes)
    except BadInput as error:
        return [f"{error} Run this again once that is mended, or a deploy to a wiped box would let {name} in."]
    by_hand = [each for each in inventory.load(args.inventory, purpose=Purpose.RESCUE) if name in each.settings.keys]
    return [
        f"{where}: spark_keys still has {name}, whom a deploy to a wiped box would let in. Delete the entry."
        for where in dict.fromkeys(each.where["spark_keys"] for each in by_hand)
    ]


def _keep_output_private() -> None:
    """The shell has made the hand-out's file readable by all, as a rule."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            os.fchmod(sys.stdout.fileno(), 0o600)


def _name(args: Namespace) -> str:
    from sparkwright.settings import people

    try:
        return people.checked_name(args.name)
    except ValueError as remedy:
        raise BadInput(f"NAME: {remedy}.") from None


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
