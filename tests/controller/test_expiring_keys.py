"""A key that expires ends on the host by itself, and nothing brings it back or makes it last longer."""

import json
import time
from argparse import ArgumentTypeError
from datetime import UTC, datetime, timedelta

import pytest

from host.contract import paths
from host.contract.keys import hashed
from host.contract.replies import Usage
from host.contract.roster import key_id
from host.contract.usage import Counts
from host.records import keys, store
from sparkwright import remote
from sparkwright.commands._times import expiry
from sparkwright.errors import BadInput
from sparkwright.remote import connections
from sparkwright.settings import people
from tests.controller.test_revoking import ANN, BOB, Checkout, full_disk, let_in, mine  # noqa: F401
from tests.released.conftest import host  # noqa: F401

pytestmark = pytest.mark.usefixtures("host")
PAST, JUNE, JULY = (f"{day}T00:00:00+00:00" for day in ("2001-01-01", "2999-06-01", "2999-07-01"))


@pytest.fixture
def lab(request):
    checkout = request.getfixturevalue("mine")
    checkout.add("bob", BOB, JUNE)
    return checkout


@pytest.fixture
def sentinel_at(monkeypatch):
    def run(when, seconds=0):
        class Clock(datetime):
            now = staticmethod(lambda _: datetime.fromisoformat(when) + timedelta(seconds=seconds))

        with monkeypatch.context() as patched:
            patched.setattr(keys, "datetime", Clock)
            keys.revoke_expired()
        return sorted(let_in().values())

    return run


def rewrite(checkout, old, new):
    file = checkout.folder / people.FILE
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("disk", ["free", "full"])
def test_the_host_revokes_it_on_time_and_for_good(lab, sentinel_at, monkeypatch, disk):
    if disk == "full":
        monkeypatch.setattr(store, "write_text", full_disk)
    assert sentinel_at(JUNE, -1) == ["ann", "bob"]
    assert sentinel_at(JUNE) == ["ann"] and BOB not in keys.valid_hashes()
    rewrite(lab, f"expires {JUNE} ", "")
    assert "key of bob was revoked" in lab.deploy()[0] and sentinel_at(PAST) == ["ann"]
    assert (keys.roster().revoked, keys.roster().expiries) == ([key_id(BOB)], {})


def test_a_deploy_brings_an_expiry_forward_and_never_puts_it_off(lab, tmp_path, sentinel_at):
    older = Checkout(tmp_path / "older", lab)
    rewrite(lab, f"{ANN} ann", f"expires 2999-07-01T02:00+02:00 {ANN} ann")
    rewrite(lab, JUNE, JULY)
    assert lab.deploy() == [
        "Keep ann in only until 2999-07-01 00:00 UTC.",
        "The key of bob still expires at 2999-06-01 00:00 UTC. Only a new key can last longer.",
    ]
    older.deploy()
    older.delete_by_hand("bob")
    rewrite(older, key_id(BOB), "")  # as in a checkout from before his key
    older.deploy()
    assert (sentinel_at(JUNE, -1), sentinel_at(JUNE), sentinel_at(JULY)) == (["ann", "bob"], ["ann"], [])


def test_a_wiped_box_learns_the_expiry_and_never_lets_an_expired_key_in(lab):
    paths.NAMED_KEYS.unlink()
    assert lab.deploy() == ["Let ann in.", "Let bob in until 2999-06-01 00:00 UTC."]
    paths.NAMED_KEYS.unlink()
    rewrite(lab, JUNE, PAST)
    let, expired = lab.deploy()
    assert (let, let_in()) == ("Let ann in.", {ANN: "ann"}) and "The key of bob has expired" in expired


def test_the_sentinel_leaves_a_damaged_file_for_a_deploy_to_report(lab):
    paths.NAMED_KEYS.write_text("{")
    keys.revoke_expired()
    assert paths.NAMED_KEYS.read_text() == "{"


def test_a_name_whose_key_has_expired_gets_a_new_one(lab, monkeypatch, capsys):
    monkeypatch.setattr(connections, "on_each", lambda *_: 1)
    with pytest.raises(BadInput, match="has a key already"):
        lab.keys("add", "bob")
    rewrite(lab, JUNE, PAST)
    lab.keys("add", "bob", "--expires", JULY, "--json")
    new = json.loads(capsys.readouterr().out)
    lab.deploy()
    assert let_in() == {ANN: "ann", hashed(new["api_key"].encode()): "bob"}
    assert list(keys.roster().expiries.values()) == [new["expires"]] == [JULY]


def test_the_list_has_each_expiry_and_last_use(lab, capsys):
    used = [Counts(1, last_used=f"2026-01-0{day}T09:30:00+00:00") for day in (1, 2)]
    days = {"2026-01-01": {"bob": used[0], "gone": used[0]}, "2026-01-02": {"bob": used[1]}}
    remote.supervisor(None).usage = lambda since: Usage(days)
    people.add(lab.folder, "\u674e", hashed(b"li's"), PAST)
    assert lab.keys("list") == 0
    assert [line.partition("sha256")[0] for line in capsys.readouterr().out.splitlines()[1:]] == [
        "ann   never                          never                 ",
        "bob   2999-06-01 00:00 UTC           2026-01-02 09:30 UTC  ",
        "\u674e    2001-01-01 00:00 UTC, expired  never                 ",
    ]
    assert lab.keys("list", "--offline") == 0 and capsys.readouterr().out.count("unknown") == 3


@pytest.mark.parametrize("when", ["2999-06-01", "soon", "0001-01-01T00:00+01:00"])
def test_a_time_that_is_unclear_is_refused_by_its_line(lab, when):
    rewrite(lab, JUNE, when)
    with pytest.raises(BadInput, match=r"spark_keys.txt:4: after `expires`, write a time with its zone"):
        lab.deploy()


def test_a_date_lasts_through_its_day_here_and_a_span_counts_from_now(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "WEST8")
        time.tzset()
        found = [expiry(each) for each in ("2999-05-31", " 2999-05-31 16:00", "2999-06-01T00:00Z")]
    time.tzset()
    assert found == ["2999-06-01T08:00:00+00:00", JUNE, JUNE]
    left = datetime.fromisoformat(expiry("2W")) - datetime.now(UTC)
    assert timedelta(days=14, minutes=-1) < left <= timedelta(days=14)


@pytest.mark.parametrize("when", ["", "30", "3m", "-1d", "0d", "2001-01-01", "2999-02-30", "9999-12-31", "9999999999d"])
def test_what_is_no_time_in_the_future_is_refused(when):
    with pytest.raises(ArgumentTypeError, match=r"write a date such as|is not in the future"):
        expiry(when)
