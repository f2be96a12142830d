"""What can be known again when the state and its copy are both lost."""

from collections.abc import Collection, Iterable

from host.contract.state import State, Verdict

FROM_A_REPORT = "its verdict was lost with the host's state, though a report says that it passed"


def rebuilt(gates: Iterable[tuple[str, bool]], on_disk: Collection[str], now: str) -> State:
    """`gates` has each gate's release and whether it passed, oldest first. Only the last of a release counts."""
    state = State()
    for release, passed in gates:
        if release in on_disk:
            state.make_last_good(release)
            state.judge(release, Verdict(passed, FROM_A_REPORT, now, machine={}))
    state.good = [good for good in state.good if state.has_passed(good)]
    state.verdicts = {good: state.verdicts[good] for good in state.good}
    if on_disk:
        unknown = ", ".join(sorted(set(on_disk) - set(state.good)))
        spared = f" These releases have no passing report, and are never pruned: {unknown}." if unknown else ""
        state.note(now, f"The state and its copy were lost, and were rebuilt from the gate's reports.{spared}")
    return state
