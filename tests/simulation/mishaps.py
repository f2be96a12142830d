"""What happens to a box between commands."""

from host.contract.memory import GIB
from host.contract.servers import MAIN
from host.records import releases, state

from .model.box import DRAIN_SECONDS
from .model.clock import TICK
from .model.engines import Reply
from .owner import PROMISED


def crash(box, server=MAIN):
    box.engines.end(server, "crashed")


def cut_the_power(box):
    box.cut_the_power()


def crash_at_the_next_starts(box):
    """A deploy then fails, and so does its way back."""
    box.engines.flaws_ahead = ["crashes"] * 2


def hang_at_each_start(box):
    _at_each_start(box, "hangs")


def stall_after_each_start(box):
    """It says that it is healthy until the watchdog kills it."""
    _at_each_start(box, "stalls")


def _at_each_start(box, flaw):
    box.engines.flaws_ahead = [flaw] * 100
    crash(box)
    box.clock.wait(PROMISED + 6 * TICK)
    box.engines.flaws_ahead = []


def lose_a_module(box, is_silent=False):
    """A silent loss leaves the file's size and date as they were."""
    for release in releases.all_readable(MAIN):
        box.stock.damaged_runtimes[release.runtime] = is_silent


def rot_a_module(box):
    lose_a_module(box, is_silent=True)


def lose_the_state(box):
    for path in (MAIN.state, MAIN.state_copy, MAIN.unsaved_state):
        box.disk.put(path, None)
    truth, rebuilt = box.witness.of[MAIN], state.load(MAIN)
    # A report cannot tell a release that passed from one whose activation then ran to its end.
    passed = [release for release in rebuilt.good if any(release == proven for proven, _ in truth.proofs)]
    truth.confirmed = list(dict.fromkeys([*passed, *truth.confirmed]))
    truth.passed_over |= set(rebuilt.rejected)
    truth.rolled_back_from &= set(rebuilt.rejected)
    truth.unexplained |= {folder.name for folder in MAIN.releases.glob("*")} - set(rebuilt.good)
    truth.is_stopped = None if truth.is_stopped else truth.is_stopped
    truth.has_lost_its_state = True


def update_the_system(box):
    box.system += "+"


def update_and_reboot(box):
    update_the_system(box)
    box.cut_the_power()


def flush_the_firewall(box):
    box.firewall = ""
    box.clock.wait(2 * TICK)
    assert box.firewall or box.witness.struck or not box.engines.ready(MAIN), "its ports stay open to other hosts"


def run_out_of_memory(box):
    """Another program takes all but 1 GiB, for a while."""
    box.engines.taken_by_others = box.engines.total_and_available()[1] - GIB
    had_engines = bool(box.engines.running)
    box.clock.wait(4 * TICK)
    assert not had_engines or box.engines.total_and_available()[1] > GIB, "the box freezes for lack of memory"
    box.engines.taken_by_others = 0


def begin_a_long_reply(box, seconds=DRAIN_SECONDS * 0.7):
    """It has run for a minute, and goes on for so many seconds."""
    if (engine := box.engines.generating(MAIN)) and box.door(MAIN) == "open":
        engine.replies.append(Reply(box.clock.now - 60, box.clock.now + seconds))


def begin_an_endless_reply(box):
    begin_a_long_reply(box, 10**6)
