"""A revoked key stays revoked and a new one stays in, whichever checkout deploys, and whenever."""

import errno
import random
import shutil
from contextlib import redirect_stdout
from types import SimpleNamespace

import pytest

from host.contract import keys as key_file
from host.contract import paths
from host.contract.errors import Problem
from host.contract.keys import hashed
from host.contract.replies import Holdings
from host.contract.roster import Roster, after_deploy, key_id
from host.records import keys, store
from roles.keys import changes, departures
from roles.router import tls
from roles.vaults import losses, refuse_losses
from sparkwright import inventory, remote, user_files
from sparkwright.cli import make_parser
from sparkwright.commands import keys as command
from sparkwright.errors import BadInput, Failure
from sparkwright.remote import connections
from sparkwright.settings import people
from tests.released.conftest import host  # noqa: F401

pytestmark = pytest.mark.usefixtures("host")
ANN, BOB = hashed(b"ann's"), hashed(b"bob's")


def let_in():
    """As the guard of any release reads the file."""
    return key_file.named_holders(paths.NAMED_KEYS.read_text())


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


class Checkout:
    def __init__(self, folder, like=None):
        self.folder = folder
        if like:
            shutil.copytree(like.folder, folder)
        else:
            folder.mkdir()
            (folder / "hosts.yml").write_text("sparks: {hosts: {a: , b: }}")

    def add(self, name, key_hash, expires=None):
        people.add(self.folder, name, key_hash, expires)
        keys.admit(name, key_hash, expires)

    def wanted(self):
        target = inventory.load(self.folder)[0]
        return Roster(target.settings.keys, list(target.issued_keys), list(target.revoked_keys), target.key_expiries)

    def deploy(self):
        """What it says."""
        before = keys.set_named(wanted := self.wanted())
        return [*changes(before, keys.roster()), *departures(wanted, keys.roster())]

    def delete_by_hand(self, name):
        lines = (file := self.folder / people.FILE).read_text().splitlines(keepends=True)
        file.write_text("".join(line for line in lines if not line.endswith(f" {name}\n")))

    def keys(self, *words):
        return command.run(make_parser(["keys"]).parse_args(["keys", *words, "-i", str(self.folder)]))


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Its commands reach the host's records with no SSH between. tests/host/test_lab.py has that too."""
    supervisor = SimpleNamespace(revoke_key=keys.revoke, revoke_key_ids=keys.revoke_ids)
    supervisor.status = lambda: SimpleNamespace(named_keys=list(keys.named()))
    monkeypatch.setattr(remote, "supervisor", lambda _: supervisor)
    monkeypatch.setattr(connections, "on_each", lambda targets, work, *_: int(any(map(work, targets))))
    checkout = Checkout(tmp_path / "mine")
    checkout.add("ann", ANN)
    return checkout


def test_an_older_checkout_neither_lets_the_revoked_in_nor_shuts_the_new_out(mine, tmp_path):
    older = Checkout(tmp_path / "older", mine)
    assert mine.keys("revoke", "ann") == 0
    mine.add("bob", BOB)
    revoked, newer = older.deploy()
    assert let_in() == {BOB: "bob"} and "key of ann was revoked" in revoked and newer.startswith("bob stays in")
    assert mine.deploy() == []


def test_a_deploy_that_began_before_the_revocation_does_not_undo_it(mine):
    paths.NAMED_KEYS.unlink()  # a wiped box, to which the deploy has yet to bring the key
    wanted = mine.wanted()
    assert mine.keys("revoke", "ann") == 0
    keys.set_named(wanted)
    assert let_in() == {}


def test_a_line_that_is_deleted_by_hand_is_revoked_by_the_next_deploy(mine, tmp_path):
    older = Checkout(tmp_path / "older", mine)
    mine.delete_by_hand("ann")
    assert mine.deploy() == ["Shut ann out."]
    older.deploy()
    assert let_in() == {}


def test_a_key_can_move_to_some_hosts_and_back(mine):
    mine.delete_by_hand("ann")
    for having_it, said in (("b", "Shut ann out."), ("a", "Let ann in.")):
        (mine.folder / "vars.yml").write_text(f"sparks: {{hosts: {{{having_it}: {{spark_keys: {{ann: {ANN}}}}}}}}}")
        assert mine.deploy() == [said]


def test_the_files_of_a_released_kit_are_read_and_rule_as_they_did(mine):
    (mine.folder / people.FILE).write_text(f"{people.HEADER}\n{BOB} bob\n")
    paths.NAMED_KEYS.write_text(f'{{"format": 1, "keys": {{"ann": "{ANN}"}}}}')
    assert mine.deploy() == ["Let bob in.", "Shut ann out."]


def test_a_name_is_not_given_a_second_key_from_an_older_checkout(mine, tmp_path, capsys):
    older = Checkout(tmp_path / "older", mine)
    mine.add("bob", BOB)
    with pytest.raises(BadInput, match="bob has a key on a, b that this inventory does not list"):
        older.keys("add", "bob")
    older.deploy()
    assert let_in() == {ANN: "ann", BOB: "bob"} and "sk-" not in capsys.readouterr().out


@pytest.mark.parametrize("released", [False, True])
def test_a_full_disk_on_the_host_does_not_stop_a_revocation(mine, monkeypatch, released):
    mine.add("bob", BOB)
    if released:
        store.write(paths.NAMED_KEYS, {"keys": keys.named()})
    size = paths.NAMED_KEYS.stat().st_size
    monkeypatch.setattr(store, "write_text", full_disk)
    assert mine.keys("revoke", "ann") == 0
    assert (let_in(), keys.roster().revoked, paths.NAMED_KEYS.stat().st_size) == ({BOB: "bob"}, [key_id(ANN)], size)
    with pytest.raises(OSError, match="No space"):
        keys.set_named(Roster({str(number): hashed(bytes(number)) for number in range(2000)}))
    assert let_in() == {BOB: "bob"}


@pytest.mark.parametrize("fault", ["full disk", "merge conflict"])
def test_nor_does_a_file_of_keys_that_cannot_be_edited(mine, monkeypatch, capsys, fault):
    if fault == "full disk":
        monkeypatch.setattr(user_files, "write", full_disk)
    else:
        (mine.folder / people.FILE).write_text(f"<<<<<<< HEAD\n{ANN} ann\n")
    assert mine.keys("revoke", "ann") == 1
    assert let_in() == {} and "a deploy to a wiped box would let ann in" in capsys.readouterr().err


def test_a_key_that_would_go_on_working_under_no_name_is_not_called_revoked(mine):
    paths.KEYS.write_text("ann's\n")
    for _ in range(2):
        with pytest.raises(Problem, match="still works, because it is also in"):
            keys.revoke("ann")


def test_only_the_owner_can_read_a_handout(mine, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "on_each", lambda *_: 1)
    with (handout := tmp_path / "for-bob.txt").open("w") as file, redirect_stdout(file):
        handout.chmod(0o644)
        mine.keys("add", "bob")
    assert "sk-" in handout.read_text() and handout.stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_a_vault_that_stays_locked_takes_nothing_away(mine):
    (mine.folder / "host_vars").mkdir()
    (mine.folder / "host_vars/a.yml").write_text("$ANSIBLE_VAULT;1.1;AES256\n00\n")
    mine.delete_by_hand("ann")  # as if her key had moved into the vault
    locked, other = inventory.load(mine.folder)
    assert (len(locked.locked_vaults), other.locked_vaults, other.revoked_keys) == (1, (), ())
    held = Holdings(alerts="id", metrics="id", named_keys={"ann": ANN}, issued_keys=[key_id(ANN)])
    assert list(losses(locked, held, True)) == ["turn off alerts", "turn off HTTPS", "turn off metrics", "shut out ann"]
    assert list(losses(locked, Holdings(), False)) == []
    with pytest.raises(Failure, match="would turn off the router's HTTPS"):
        refuse_losses(locked, tls.losses(locked, True))
    refuse_losses(locked, tls.losses(locked, False))
    refuse_losses(other, tls.losses(other, True))


def test_in_any_history_the_host_holds_exactly_the_keys_that_were_added_and_not_revoked(monkeypatch):
    """Each deploy is from some checkout as it once was, which covers one that was overtaken while it ran."""
    held = Roster()

    def edit(change):
        nonlocal held
        before, held = held, change(held)
        return before

    monkeypatch.setattr(keys, "_edit", edit)
    monkeypatch.setattr(keys, "_require_revoked_keys_gone", lambda: None)
    for seed in range(500):
        chance, held, checkouts, living = random.Random(seed), Roster(), [Roster()], {}
        for step in range(25):
            name, checkout = chance.choice("abcd"), chance.choice(checkouts)
            if chance.random() < 0.4:
                keys.set_named(checkout)
                assert after_deploy(held, checkout) == held, seed
            elif name in living:
                keys.revoke(name)
                gone, kept = key_id(living.pop(name)), {each: it for each, it in checkout.keys.items() if each != name}
                revoked = {*checkout.issued} - set(map(key_id, kept.values()))
                checkouts.append(Roster(kept, checkout.issued, sorted(revoked)))
                assert gone in held.revoked, seed
            elif name not in checkout.keys:
                living[name] = new = hashed(bytes(step))
                keys.admit(name, new)
                checkouts.append(Roster(checkout.keys | {name: new}, [*checkout.issued, key_id(new)], checkout.revoked))
            assert held.keys == living, seed
