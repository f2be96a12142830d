"""What a host does and tells with nobody watching: after power cuts, updates, hangs and a certificate's end."""

import json
import time
from contextlib import contextmanager

import pytest

from host.contract.servers import MAIN
from tests.support.box import RESTARTING, until

pytestmark = pytest.mark.faults

NEWER_LIBC = """
cd /var/tmp; apt-get update; apt-get download libc6; dpkg-deb --raw-extract libc6_*.deb libc
sed -i 's/^Version: .*/&+newer/' libc/DEBIAN/control; dpkg-deb -Znone --build libc newer.deb
"""


def cut_the_power_during_a_start(lab):
    lab.guest.kill()
    lab.boot()
    until(lab.engine_start)
    lab.guest.kill()
    lab.boot()
    lab.start_receiver()


def beats(lab):
    return sum("/beat/" in each["path"] for each in lab.received())


def test_a_fallback_is_told_and_a_release_that_was_rolled_back_from_is_none(lab):
    lab.deploy().exits(0)
    first = lab.status()["release"]
    lab.deploy(**RESTARTING).exits(0)
    second = lab.status()["release"]
    cut_the_power_during_a_start(lab)
    lab.assert_serves(first)
    lab.sparkwright("status").exits(0, f"{first} runs in place of {second}, because the box went down")
    assert second in lab.await_alert("an earlier release has started")["message"]
    lab.deploy(**RESTARTING).exits(0)
    lab.await_alert("the last good release serves")

    lab.sparkwright("rollback").exits(0, f"Release {first} is serving")
    cut_the_power_during_a_start(lab)
    until(lambda: "No verified release may start" in lab.status()["events"][-1]["text"])
    lab.sparkwright("status").exits(1, "NOT SERVING", f"{second} (rolled back from)")
    lab.sparkwright("start").exits(0, f"Release {first} is serving, verified.")


def test_the_host_checks_an_update_of_libc_by_itself_and_verify_names_it(lab):
    lab.deploy().exits(0)
    lab.sparkwright("verify", "--only", "health").exits(0)
    lab.sparkwright("status").exits(0, "passed only health")
    start = lab.engine_start()
    lab.sh(NEWER_LIBC)
    with lab.apt_at_work():
        lab.sh("DPKG_FRONTEND_LOCKED=1 dpkg --install /var/tmp/newer.deb")
        assert "+newer" in lab.await_alert("the driver or the system changed")["message"]
        lab.sparkwright("status").exits(1, "UNVERIFIED", "libc changed from")
    lab.await_alert("is verified on the new system")
    assert lab.status()["ready"] and lab.engine_start() == start
    report = json.loads(lab.printed("verify", "--only", "health", "--json"))[lab.guest.name]
    assert [change for change in report["changes"] if change.startswith("package libc6:") and "+newer" in change]

    verdict = lab.status()["verdict"]
    lab.sh(f"systemctl restart {MAIN.unit}")  # the first engine that loads it
    until(lambda: (now := lab.status())["ready"] and now["verified"], every=2)
    assert lab.status()["verdict"]["at"] > verdict["at"]
    lab.sh("dpkg --install /var/tmp/libc6_*.deb")
    until(lambda: lab.status()["verified"], every=2)


def test_an_expired_certificate_fails_status_and_stops_the_heartbeat(lab):
    lab.deploy(**lab.authority.issue("127.0.0.1", days=120 / 86400)).exits(0)
    assert "expired" in lab.await_alert("HTTPS does not work")["message"]
    lab.sparkwright("status").exits(1, "The certificate expired")
    before = beats(lab)
    time.sleep(130)
    assert beats(lab) == before
    lab.deploy().exits(0)
    until(lambda: beats(lab) > before, 60, every=2)


@contextmanager
def starts_that_hang(lab):
    stop = f"while sleep 1; do systemctl kill --kill-whom=main -s STOP {MAIN.unit}; done"
    lab.sh(f"systemctl restart {MAIN.unit}; systemd-run --collect --unit stopper sh -c '{stop}'")
    try:
        yield
    finally:
        lab.sh(f"systemctl stop stopper; systemctl kill -s CONT {MAIN.unit} || true")


def test_starts_that_hang_are_told_within_the_start_timeout_and_five_minutes(lab):
    lab.deploy(spark_start_timeout=180).exits(0)
    with starts_that_hang(lab):
        until(lambda: [each for each in lab.alerts() if "gives no answers" in each["title"]], 180 + 300, every=5)
        assert len(lab.status()["crashes"]) in (1, 2)  # too few for a crash loop
    lab.await_alert("the server answers again")
