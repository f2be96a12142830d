"""The server's drafts are being accepted, and do not carry a thought past its budget.

vLLM picks a sampler's kernels by all that is in a batch, and has broken budgets in one of them and not the others. So
this check runs alone, and sends one request at a time.
"""

from ..metrics import Drafts, Metrics, too_few_accepted
from ..outcome import Failed, Json, Skipped
from ..probe import Probe
from ..replies import completion_of
from .budget import HIGHEST_EFFORT, NO_LIMIT, TASK, still_thinking

BUDGET, MAX_TOKENS = 45, 96  # the budget is no multiple of a usual step, so it ends among the drafts
SAMPLINGS: dict[str, Json] = {
    "greedy": {"temperature": 0},
    "the checkpoint's own": {},
    "top_p alone": {"temperature": 1, "top_p": 0.95, "top_k": 0},
}
# Any drafter guesses most of this, even one that only looks for repeats.
EASY_TASK = "Write this line out ten times, and nothing else: The lighthouse keeper counted the ships at dawn."
LEAST_PER_STEP = 0.1  # accepted tokens; published speeds imply 1 to 5


def run(probe: Probe) -> str:
    before = Metrics.read(probe)
    if before.total("spec_decode_num_drafts_total") is None:
        raise Skipped("the server makes no drafts, or its /metrics do not count them")
    probe.chat(EASY_TASK, MAX_TOKENS)
    effort = _effort_that_thinks_at_length(probe)
    if effort is not None:
        for name, sampling in SAMPLINGS.items():
            _require_budget(probe, name, effort | sampling)
    drafts = Drafts.between(before, Metrics.read(probe))
    per_step = drafts.accepted / drafts.steps if drafts.steps else 0
    probe.figures |= {"draft_acceptance": drafts.acceptance, "accepted_per_step": round(per_step, 3)}
    counted = f"{drafts.accepted:,.0f} drafted tokens were accepted in {drafts.steps:,.0f} steps"
    if per_step < LEAST_PER_STEP:
        raise too_few_accepted(probe, f"only {counted}")
    if effort is None:
        return f"{counted}; budgets were not tried, as the model thinks only briefly or not at all"
    return f"{counted}; a budget held in each sampling: {', '.join(SAMPLINGS)}"


def _effort_that_thinks_at_length(probe: Probe) -> Json | None:
    """A model that stops thinking by itself would look like a budget."""
    efforts: list[Json] = [{}, {**HIGHEST_EFFORT}]
    for effort in efforts:
        exchange = probe.send_chat(TASK, MAX_TOKENS, **effort, **NO_LIMIT)
        if not probe.rejected(exchange) and still_thinking(completion_of(exchange)):
            return effort
    return None


def _require_budget(probe: Probe, sampling: str, fields: Json) -> None:
    reply = probe.chat(TASK, MAX_TOKENS, thinking_token_budget=BUDGET, **fields)
    if still_thinking(reply):
        fault = f"a budget of {BUDGET} tokens let the model think through all {MAX_TOKENS}"
    elif "</think>" in reply.content:
        fault = "a budget wrote its closing tag into the answer"
    else:
        probe.tries.append(f"{sampling}: passed")
        return
    raise Failed(
        f"with drafts on, {fault} (sampling: {sampling})",
        expected="the thought ends once, at its budget",
        cause="this vLLM does not hold drafted tokens to the budget in that sampling",
        remedy="choose a tested spark_vllm_version, or set spark_speculative_tokens to 0",
    )
