"""The check of drafts fails on each kind of fault. tests/guard runs it against real drafts."""

import itertools

import pytest

from checks.suite.drafts import SAMPLINGS
from tests.checks.scripted import completion

ANSWERED, STARVED = completion(reasoning="Hmm."), completion(None, "length", "Hmm.")


def counting(accepted_in_100_steps):
    readings = itertools.count()

    def page():
        counts = {"drafts": 100, "draft_tokens": 700, "accepted_tokens": accepted_in_100_steps}
        reading = next(readings)
        return "\n".join(f"vllm:spec_decode_num_{name}_total {count * reading}.0" for name, count in counts.items())

    return page


def thinker(broken_in=None, reply=STARVED):
    def answer(request):
        sampling = {name: request.body[name] for name in ("temperature", "top_p", "top_k") if name in request.body}
        if request.body.get("thinking_token_budget", -1) == -1:
            return STARVED
        return reply if sampling == SAMPLINGS.get(broken_in) else ANSWERED

    return answer


def test_working_drafts_pass_in_every_sampling(check, scripted):
    run = check(scripted(thinker(), metrics=counting(150)), "--only", "drafts")
    assert run.status == 0 and run["drafts"]["tries"] == [f"{name}: passed" for name in SAMPLINGS]
    assert run["drafts"]["figures"] == {"draft_acceptance": 0.2143, "accepted_per_step": 1.5}


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize(("reply", "fault"), [(STARVED, "through all"), (completion("</think>"), "into the answer")])
def test_a_budget_that_breaks_in_one_sampling_fails(check, scripted, sampling, reply, fault):
    result = check(scripted(thinker(sampling, reply), metrics=counting(150)), "--only", "drafts")["drafts"]
    assert result["status"] == "fail" and fault in result["detail"] and sampling in result["detail"]
    assert "drafts_stalled" not in result["figures"]  # a restart would not help


def test_almost_no_accepted_drafts_fail_and_ask_for_a_restart(check, scripted):
    result = check(scripted(thinker(), metrics=counting(3)), "--only", "drafts")["drafts"]
    assert (result["status"], result["figures"]["drafts_stalled"]) == ("fail", True)


def test_a_model_that_does_not_think_is_judged_on_acceptance_alone(check, scripted):
    run = check(scripted(completion(), metrics=counting(150)), "--only", "drafts")
    assert run.status == 0 and "budgets were not tried" in run["drafts"]["detail"]


def test_a_server_without_drafts_cannot_pass(check, scripted):
    run = check(scripted(thinker()), "--only", "drafts")
    assert (run.status, run.statuses) == (1, {"drafts": "skip"})
