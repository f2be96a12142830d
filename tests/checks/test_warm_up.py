import pytest

from tests.checks.scripted import completion

TEMPLATE_TOKENS = 60


@pytest.mark.parametrize("characters_per_token", [1, 4])
@pytest.mark.parametrize("context", [512, 1024, 1100, 2048, 65536])
def test_the_warm_up_fits_the_context(check, scripted, context, characters_per_token):
    def answer(request):
        tokens = TEMPLATE_TOKENS + len(request.body["messages"][0]["content"]) // characters_per_token
        fits = tokens + request.body["max_tokens"] <= context
        return completion(prompt_tokens=tokens) if fits else (400, "that is more than the context")

    run = check(scripted(answer, models={"data": [{"id": "scripted", "max_model_len": context}]}), "--warm-up-only")
    assert run.status == 0, run.out
    assert run.report["warm_up"]["figures"]["prompt_tokens"] > min(0.4 * context, 25_000)
