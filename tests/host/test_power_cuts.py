"""The host is hard-killed in every phase of an activation and of the way back, and while it serves.

test_upgrades.py has the cut during the start, so that `make test` runs one.
"""

import pytest

from tests.support.box import RESTARTING, cut_power_in, until

pytestmark = pytest.mark.faults


def test_the_last_good_release_starting_when_the_box_goes_down_does_not_start_again(box):
    """It may be what froze the box. With no earlier good release, nothing starts, and the status says why."""
    cut_power_in(box, "back: starting")
    until(lambda: "No verified release may start" in box.status()["events"][-1]["text"])
    assert box.status()["blocked_releases"] == [box.good] and box.engine_start() == ""
    box.sparkwright("status").exits(1, "NOT SERVING", "went down while", "sparkwright deploy")


@pytest.mark.parametrize("phase", ["checking", "stopping", "waiting", "verifying", "back: waiting", "back: verifying"])
def test_the_last_good_release_comes_back(box, phase):
    cut_power_in(box, phase)
    box.assert_serves(box.good)
    assert box.status()["blocked_releases"] == []


def test_a_power_cut_while_serving_just_comes_back_up(box):
    box.guest.kill()
    box.boot()
    box.assert_serves(box.good)
    assert box.status()["blocked_releases"] == []


def test_a_verified_release_that_takes_the_box_down_at_boot_yields_to_the_one_before(box):
    box.deploy(**RESTARTING).exits(0)
    newest = box.status()["release"]
    box.guest.kill()
    box.boot()
    until(lambda: box.engine_start())
    box.guest.kill()
    box.boot()
    box.assert_serves(box.good)
    assert box.status()["blocked_releases"] == [newest]
