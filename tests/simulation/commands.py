"""What users do, by the calls that the controller makes. Each command returns when its user would."""

from host.answers import Answers
from host.contract.errors import Problem
from host.contract.replies import follow
from host.contract.servers import MAIN
from host.records import state
from host.server.draining import AT_SHUTDOWN_SECONDS

from .model.clock import TICK

KEEP = 2
LONGEST_COMMAND_SECONDS = 3000


def session(box, work):
    """A connection to the host. Returns the result, a problem, or None if it was lost."""
    process = box.clock.spawn("session", work)
    assert box.clock.wait(LONGEST_COMMAND_SECONDS, lambda: process.has_ended), "the command never ends"
    return process.result


def place(box, recipe):
    """No fault strikes here, since nothing uses these files yet."""
    strike, box.strike = box.strike, None
    release = box.stock.place(recipe)
    box.witness.of[recipe.server].unexplained.discard(release)
    box.strike = strike
    return release


def activate(box, release, server=MAIN, now=False):
    """Returns the outcome, or None if the host refuses to begin."""
    host, earlier = Answers(server), state.load(server).activations[-1:]
    session(box, lambda: host.request_activation(release, "ann"))
    if now:
        hurry(box, server)
    _await_the_end(box, server)
    latest = state.load(server).activations[-1:]
    return latest[0].outcome if latest != earlier else None


def deploy(box, recipe, now=False):
    release = place(box, recipe)
    if activate(box, release, recipe.server, now) == "confirmed":
        prune(box)
    return release


def prune(box):
    session(box, lambda: Answers(MAIN).prune(KEEP))


def rollback(box, server=MAIN):
    activate(box, None, server)


def start(box, server=MAIN):
    for release in state.load(server).good[:1]:
        activate(box, release, server)


def stop(box, server=MAIN, now=False):
    """A user whose connection is lost runs it again."""
    host = Answers(server)

    def work():
        host.stop("ann")
        if now:
            hurry(box, server)
        return follow(host.watch_stop, id)

    box.witness.of[server].is_stopped = None
    while (ending := session(box, work)) is None or isinstance(ending, Exception):
        assert not isinstance(ending, Problem) or box.witness.struck, f"cannot stop: {ending}"
    box.witness.of[server].is_stopped = True


def hurry(box, server):
    box.witness.may_cut_from = box.clock.now
    Answers(server).hurry()


def verify(box, server=MAIN, only=()):
    host = Answers(server)
    return session(box, lambda: host.request_verification(list(only), True) or follow(host.watch_verification, id))


def reboot(box):
    box.witness.may_cut_from = box.clock.now + AT_SHUTDOWN_SECONDS
    boots = box.boots
    session(box, box.systemd.shut_down)
    if box.boots == boots:
        box.cut_the_power()


def tune(box, *candidates):
    """The incumbent is tried first and last."""
    host, incumbent = Answers(MAIN), box.witness.serving(MAIN)
    if [incumbent] != state.load(MAIN).good[:1]:
        return
    box.has_controller = True
    for release in [incumbent, *(place(box, recipe) for recipe in candidates), incumbent]:
        trial = session(box, lambda release=release: host.request_trial(release, "ann") or follow(host.watch_trial, id))
        box.has_controller &= trial is not None and not isinstance(trial, OSError)
        if not box.has_controller or isinstance(trial, Problem):
            break
        if box.stock.flaws[release] == "dies under load":
            box.engines.end(MAIN, "crashed")
        box.clock.wait(TICK)  # it measures
    if box.has_controller:
        box.has_controller = session(box, lambda: host.dismiss_trials() or True) is True
    _await_the_end(box, MAIN)
    if box.has_controller:
        prune(box)
    box.has_controller = False


def _await_the_end(box, server):
    while state.load(server).pending:
        session(box, lambda: follow(Answers(server).watch_activation, id))
