"""Conversations that agents send and stock templates reject. Each must be accepted, and must reach the model."""

from collections.abc import Callable

from .. import planted, threads
from ..outcome import USE_OUR_TEMPLATE, Failed, Json, Unlucky
from ..probe import Probe
from ..replies import completion_of

QUESTION = {"role": "user", "content": "Which animal is our mascot? Answer in one word."}
SMALL_TALK = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello. How can I help?"}]
CASES: dict[str, Callable[[str], list[Json]]] = {
    "a late system message": lambda fact: [*SMALL_TALK, {"role": "system", "content": fact}, QUESTION],
    "a leading tool message": lambda fact: [{"role": "tool", "tool_call_id": "call_1", "content": fact}, QUESTION],
    "the developer role": lambda fact: [{"role": "developer", "content": fact}, QUESTION],
}


def run(probe: Probe) -> str:
    def fault_in(case: str) -> Failed | None:
        try:
            probe.with_tries(lambda: _attempt(probe, case), planted.TRIES, case)
        except Failed as fault:
            return fault
        return None

    faults = {case: fault for case, fault in zip(CASES, threads.each(fault_in, CASES), strict=True) if fault}
    probe.figures["failed_cases"] = list(faults)
    for first in faults.values():
        got = "; ".join(dict.fromkeys(fault.got for fault in faults.values()))
        raise Failed(got, expected=first.expected, cause=first.cause, remedy=first.remedy)
    return f"accepted and read by the model: {', '.join(CASES)}"


def _attempt(probe: Probe, case: str) -> None:
    animal = planted.animal()
    exchange = probe.send_chat(CASES[case](f"Our mascot is the {animal}."), 128, **planted.NO_THINKING)
    if probe.rejected(exchange):
        raise Failed(
            f"{case} got HTTP {exchange.status}: {exchange.complaint}",
            expected="HTTP 200",
            cause="the chat template raises on it, and agents then retry without end",
            remedy=USE_OUR_TEMPLATE,
        )
    reply = completion_of(exchange)
    if not planted.names(reply, animal):
        raise Unlucky(
            f"{case} did not reach the answer: {reply}",
            expected=f"an answer that names the {animal}, as that message does",
            cause="the chat template drops the message",
            remedy=USE_OUR_TEMPLATE,
        )
