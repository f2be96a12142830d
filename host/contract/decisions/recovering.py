"""What can be known again when the state is lost, or is from a kit that recorded less."""

from collections.abc import Collection, Iterable

from host.contract.state import State, Verdict
from host.contract.wire import Json

FROM_A_REPORT = "its verdict was lost with the host's state, though a report says that it passed"


def rebuilt(gates: Iterable[tuple[str, bool]], on_disk: Collection[str], now: str) -> State:
    """`gates` has each gate's release and whether it passed, oldest first. Only the last of a release counts."""
    state = State()
    for release, passed in gates:
        if release in on_disk:
            if passed:
                state.make_last_good(release)
            state.judge(release, Verdict(passed, FROM_A_REPORT, now, machine={}))
    state.good = [good for good in state.good if state.has_passed(good)]
    state.verdicts = {good: state.verdicts[good] for good in state.good}
    if on_disk:
        unknown = ", ".join(sorted(set(on_disk) - set(state.good)))
        spared = f" These releases have no passing report, and are never pruned: {unknown}." if unknown else ""
        state.note(now, f"The state and its copy were lost, and were rebuilt from the gate's reports.{spared}")
    return state


def complete(state: State, stored: Json) -> None:
    """Fills in what an earlier kit did not store."""
    if "rejected" not in stored:
        state.rejected = rejected_in(state)
    for event, written in zip(state.events, stored.get("events", []), strict=False):
        if "kind" not in written and "of memory was left" in event.text:
            event.kind = "out of memory"


def rejected_in(state: State) -> list[str]:
    """The releases that its activations have rolled back from."""
    replay = State()
    for activation in state.activations:
        if activation.outcome == "confirmed":
            if activation.leaves and activation.leaves not in replay.good:  # its own activation is forgotten
                replay.make_last_good(activation.leaves)
            replay.make_last_good(activation.release, activation.leaves)
    return [good for good in state.good[1:] if good in replay.rejected]
