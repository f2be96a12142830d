"""When a server's door is open, and so who answers people."""

from collections.abc import Iterable
from dataclasses import dataclass

from host.contract.state import State, changes

LONG_REPLY_SECONDS = 30


@dataclass(frozen=True)
class RunningReply:
    name: str  # of its key
    seconds: float


def is_stopped(state: State) -> bool:
    """Then people are told so at once. While `start` is at work, they wait."""
    return bool(state.stopped) and not state.pending


def may_answer(state: State, release: str, machine: dict[str, str]) -> bool:
    """Whether people need not wait for this release's gate, since it has passed one on the system as it is now."""
    if is_stopped(state) or (state.pending and state.pending.trial and not state.pending.reverting):
        return False
    verdict = state.verdicts.get(release)
    if verdict is None or not verdict.machine or release not in state.good:
        return False
    return (verdict.passed or verdict.passed_before) and not changes(verdict.machine, machine)


def stays_open_in_a_drain(replies: Iterable[RunningReply], waited: float, limit: float) -> bool:
    """Nobody waits behind a long reply. But the last reply that is let in gets half of the limit to end."""
    return waited < limit / 2 and any(reply.seconds > LONG_REPLY_SECONDS for reply in replies)
