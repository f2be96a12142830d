"""The server cuts reasoning short by itself, in time for an answer.

A hard task goes out several times with few tokens to spend. Requests that name no budget must all reach an answer.
Controls that ask for no limit must all still be thinking when their tokens end: without them, a model that thinks
briefly would look like a budget.
"""

from .. import threads
from ..outcome import Failed, Json, Skipped
from ..probe import Probe
from ..replies import Completion, completion_of

TASK = (
    "Design a lock-free queue for many producers and many consumers that reclaims memory safely. Prove that it is "
    "linearizable and free of the ABA problem. Work through every interleaving with great care before you answer."
)
MAX_TOKENS_BY_TRY = (128, 96, 64)
SAMPLES, CONTROLS = 4, 2
NO_LIMIT = {"thinking_token_budget": -1}
HIGHEST_EFFORT = {"reasoning_effort": "xhigh"}


def run(probe: Probe) -> str:
    effort: Json = {}
    for number, max_tokens in enumerate(MAX_TOKENS_BY_TRY, 1):
        samples, controls = _ask(probe, max_tokens, effort)
        answered, starved = sum(s.answered for s in samples), sum(map(still_thinking, samples))
        long_thoughts = sum(map(still_thinking, controls))
        probe.figures |= {
            "max_tokens": max_tokens,
            "reasoning_chars": max(len(sample.reasoning) for sample in samples),
            "unlimited_reasoning_chars": max((len(control.reasoning) for control in controls), default=None),
        }
        probe.tries.append(
            f"try {number}: in {max_tokens} tokens {answered} of {SAMPLES} requests answered and {starved} only "
            f"thought; {long_thoughts} of {CONTROLS} with no limit only thought"
        )
        if answered and not starved and long_thoughts == CONTROLS:
            return (
                f"the server ended reasoning in time for an answer within {max_tokens} tokens; "
                "with no limit the model thought through all of them"
            )
        if starved == SAMPLES:
            break
        # Where the default effort thinks little or not at all, the highest may still meet the budget.
        if not starved and not effort and probe.send_chat(TASK, 1, **HIGHEST_EFFORT).status == 200:
            effort = HIGHEST_EFFORT
    if not any(reply.reasoning.strip() for reply in samples + controls):
        raise Skipped("no reasoning came: the model does not think, or the server has no reasoning parser")
    if starved:
        raise Failed(
            f"{starved} of {SAMPLES} requests spent all their {max_tokens} tokens on reasoning and got no answer",
            expected="the server ends the reasoning in time for an answer",
            cause="the server has no default thinking budget that fits max_tokens, or its model runner ignores budgets",
            remedy="serve with the answer guard (--middleware), and on vLLM 0.27.1 with VLLM_USE_V2_MODEL_RUNNER=0",
        )
    if not answered:
        raise Failed(
            f"no request got an answer: {samples[0]}",
            expected="an answer after the reasoning",
            cause="the model ends its turn without answering",
            remedy="serve with the answer guard's repairs on",
        )
    raise Skipped(
        "no budget was seen to bind: the model thinks briefly by itself, "
        "or the server does not take thinking_token_budget -1 as no limit"
    )


def _ask(probe: Probe, max_tokens: int, effort: Json) -> tuple[list[Completion], list[Completion]]:
    variants = [effort] * SAMPLES + [effort | NO_LIMIT] * CONTROLS
    exchanges = threads.each(lambda fields: probe.send_chat(TASK, max_tokens, **fields), variants)
    samples = [completion_of(exchange) for exchange in exchanges[:SAMPLES]]
    return samples, [completion_of(exchange) for exchange in exchanges[SAMPLES:] if exchange.status == 200]


def still_thinking(reply: Completion) -> bool:
    return reply.finish_reason == "length" and not reply.answered
