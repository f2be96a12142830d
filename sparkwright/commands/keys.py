import json
import os
import stat
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import TYPE_CHECKING

from host.contract.usage import Names
from sparkwright.commands import _hosts, _times
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose

if TYPE_CHECKING:
    from sparkwright.inventory.target import Target


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright keys add ann"
    actions = parser.add_subparsers(dest="action", required=True, metavar="{add,list,revoke}")
    add = actions.add_parser("add", help="make a key, send its hash to the hosts, and print it once with a hand-out")
    _hosts.add_options(add, "sparkwright keys add ann --expires 30d >for-ann.txt")
    add.add_argument("name", metavar="NAME")
    add.add_argument("--expires", type=_times.expiry, metavar="WHEN", help="its last day, or a span such as 30d")
    add.add_argument("--json", action="store_true", help="print {name, api_key, base_url, model, expires} on one line")
    listing = actions.add_parser("list", help="list the inventory's names, with each key's expiry and last use")
    _hosts.add_options(listing, "sparkwright keys list")
    listing.add_argument("--json", action="store_true", help="print {name: {hash, hosts, expires, last_used}}")
    listing.add_argument("--offline", action="store_true", help="do not connect, and so leave the last use out")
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
    from sparkwright.clients import handout, new_key
    from sparkwright.settings import people

    def show(page: handout.Handout) -> None:
        _keep_output_private()
        print(json.dumps(page.fields) if args.json else page.text, flush=True)
        file = chosen[0].folder / people.FILE
        _say(f"The key is shown only this once. Its hash is in {file}: commit that.", *page.warnings)

    admissions = new_key.add(_name(args), args.expires, everyone, chosen, show)
    if missed := [each.name for each in everyone if each.serves and each.name not in admissions]:
        _say(f"It does not work on {', '.join(missed)} until the next deploy.")
    return int(len(admissions) < len(chosen) or any(each.status.refuses_named_keys for each in admissions.values()))


def _list(args: Namespace, _: "list[Target]", chosen: "list[Target]") -> int:
    from sparkwright import remote
    from sparkwright.clients import key_list

    keys, usage = key_list.of(chosen), list[Names]()
    asked = [each for each in chosen if each.answers and keys and not args.offline]
    failed = _hosts.on_each(asked, lambda host: usage.extend(remote.supervisor(host).usage(since="").days.values()))
    key_list.note_last_use(keys, usage)
    if args.json:
        print(json.dumps(keys, default=vars, indent=2))
    elif keys:
        print(key_list.table(keys, len(chosen), all_were_read=bool(asked) and not failed))
    else:
        _say("Nobody has a named key. `sparkwright keys add NAME` makes one.")
    if failed:
        _say("The last use leaves out the hosts that could not be read.")
    return 0


def _revoke(args: Namespace, everyone: "list[Target]", chosen: "list[Target]") -> int:
    from sparkwright.clients import revoking

    name = _name(args)
    done = revoking.revoke(name, args.inventory, everyone, chosen)
    for host, had_one in done.had_it.items():
        print(f"{host}: {f'Revoked the key of {name}' if had_one else f'{name} has no key here'}.")
    if done.missed:
        hosts = ", ".join(done.missed)
        _say(f"The key may STILL WORK on {hosts}. Run this again, or deploy, once that can be reached.")
    if done.left_to_do:
        _say(*done.left_to_do)
    return int(bool(done.missed or done.left_to_do))


def _keep_output_private() -> None:
    """A file that the shell has redirected the hand-out to is usually readable by everyone."""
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
