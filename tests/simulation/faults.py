"""What strikes in the middle of a command, just before one of its effects."""

from host.answers import Answers
from host.contract.manifest import MANIFEST

from .model.clock import TICK

CAN_BE_KILLED = ("activate", "verify", "sentinel", "session", "before-start")


def failure(box, server):
    """Of the effect itself: a full disk, a check that fails by chance, a unit that will not start."""


def kill(box, server):
    box.clock.process.kill()


def power_cut(box, server):
    box.cut_the_power()


def crash(box, server):
    box.engines.end(server, "crashed")


def delay(box, server):
    """All other processes get ahead of this one."""
    box.clock.wait(4 * TICK)


def damage(box, server):
    (server.releases / box.witness.of[server].pending.release / MANIFEST).write_text("{")


def cancel(box, server):
    _call(box, lambda: Answers(server).cancel("bob"))


def lost_controller(box, server):
    box.has_controller = False


def dismissal(box, server):
    """What `tune` sends when its time is up."""
    _call(box, Answers(server).dismiss_trials)


def _call(box, work):
    session = box.clock.spawn("another session", work)
    box.clock.wait(0.01, lambda: session.has_ended)  # it takes longer only if the process that is struck holds a lock


class Strikes:
    """Counts a command's effects, and lets each fault strike at its own."""

    def __init__(self, box, server, faults):
        self.box, self.server, self.faults = box, server, faults
        self.possible = []  # at each effect, the faults that could strike there

    def __call__(self, can_fail):
        box, pending = self.box, self.box.witness.of[self.server].pending
        possible = [fault for fault, can_strike in _conditions(box, self.server, can_fail).items() if can_strike]
        fault = self.faults.get(len(self.possible))
        self.possible.append(possible)
        if fault not in possible:
            return False
        box.tell(f"{fault.__name__.upper()} STRIKES")
        box.witness.struck.append(fault)
        box.witness.way_back_was_struck |= not pending or pending.reverting
        fault(box, self.server)
        return fault is failure


def _conditions(box, server, can_fail):
    truth = box.witness.of[server]
    return {
        failure: can_fail,
        kill: box.clock.process.name in CAN_BE_KILLED,
        power_cut: True,
        crash: server in box.engines.running,
        delay: True,
        damage: can_fail and truth.pending,
        cancel: truth.pending,
        lost_controller: box.has_controller,
        dismissal: truth.is_on_trial,
    }
