"""Runs a command once for each fault at each of its effects, and checks the promises each time."""

from contextlib import contextmanager

from host.contract.servers import MAIN, Server
from host.records import state

from . import commands, faults, mishaps, owner, promises
from .model.stock import Recipe
from .witness import Truth


@contextmanager
def telling_the_history(box):
    try:
        yield
    except Exception as error:
        error.add_note("\n".join(box.log))
        raise


def run(box, step, strikes=None):
    """A step is a command or a mishap, with its arguments. Returns the faults that could strike at each effect."""
    command, *arguments = step
    server, witness = _server_of(arguments), box.witness
    witness.of.setdefault(server, Truth())
    box.log = [line for line in box.log if line.startswith("==") or line.endswith("STRIKES")]
    box.log.append(f"== {command.__name__}{tuple(arguments)}, struck at {list(strikes or {})}")
    with telling_the_history(box):
        witness.begin_a_command()
        before = {each: promises.before(box, each) for each in witness.of}
        boots, needs_a_repair = box.boots, bool(box.stock.damaged_runtimes)
        listener = box.clock.spawn("owner", lambda: owner.listen(box))
        box.strike = counter = faults.Strikes(box, server, strikes or {})
        result = command(box, *arguments)
        promises.come_to_rest(box)
        box.strike = None
        listener.kill()
        if box.boots == boots and command is not mishaps.run_out_of_memory:
            for other in before.keys() - {server}:
                promises.check_a_bystander(box, other, before[other])
        promises.check_the_change(box, server, before[server], command)
        for each in witness.of:
            promises.check(box, each)
        if command is commands.deploy and needs_a_repair and not (arguments[0].flaw or witness.struck):
            assert witness.serving(server) == result, "did not repair the runtime"
    return counter.possible


def tell(box, story):
    for step in story:
        run(box, step)


def explore(box, step, chance, most=None, only=None):
    """Returns a copy of the box for each different way in which the step can end.

    `most` limits the faults to a sample. A third of them are tried again, with a second fault soon after.
    """
    start, endings = box.copy(), {}

    def try_with(strikes):
        box.restore(start)
        possible = run(box, step, strikes)
        if (ending := _summary(box)) not in endings:
            endings[ending] = box.copy()
            _look_further(box)
        return possible

    possible = try_with({})
    firsts = [(at, fault) for at, faults in enumerate(possible) for fault in faults if only in (None, fault)]
    firsts = chance.sample(firsts, min(most, len(firsts))) if most is not None else firsts
    for at, fault in firsts:
        try_with({at: fault})
    seconds = [] if only else chance.sample(firsts, len(firsts) // 3)
    for at, fault in seconds:
        try_with({at: fault, at + chance.randint(1, 20): chance.choice(possible[at])})
    return list(endings.values())


def _look_further(box):
    with telling_the_history(box):
        box.log.append("== the way back")
        box.witness.begin_a_command()
        for server in box.witness.of:
            promises.check_the_way_back(box, server)


def _summary(box):
    """What can make a difference to later commands."""
    found = [box.stock.damaged_runtimes]
    for server in box.witness.of:
        stored, unit = state.load(server), box.systemd.unit(server.unit)
        verdicts = {release: (each.passed, each.machine) for release, each in stored.verdicts.items()}
        found += [stored.good, stored.blocked, stored.rejected, verdicts, bool(stored.stopped), unit.is_enabled]
        found += [box.witness.serving(server), box.door(server), promises.damaged(server)]
    return repr(found)


def _server_of(arguments):
    named = [each.server if isinstance(each, Recipe) else each for each in arguments]
    return next((each for each in named if isinstance(each, Server)), MAIN)
