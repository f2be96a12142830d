"""Requests that end or spoil stock vLLM. Each later test shows that the shared server has survived them."""

import json
import time

import pytest

from tests.guard import generated
from tests.guard.clients import CITY_SCHEMA, ask, both_ways
from tests.guard.images import data_url, with_image
from tests.guard.newest import worded
from tests.guard.routes import (
    CHAT,
    COMPLETIONS,
    INVOCATIONS,
    MESSAGES,
    RESPONSES,
    ROUTES,
    TOKENS,
    body_for,
    post,
    refusal,
    with_forced_tool,
    with_schema,
)  # fmt: skip
from tests.guard.script import ANSWER, BRIEF, CONTEXT, JSON_ANSWER

pytestmark = pytest.mark.slow

NUL = {"type": "string", "pattern": "\0"}
SCHEMAS = {
    "crashes the compiler": NUL,
    "no text matches": {"$ref": "#"},
}


@pytest.mark.newest
@both_ways
@pytest.mark.parametrize("path", [CHAT, COMPLETIONS, TOKENS, INVOCATIONS])
@pytest.mark.parametrize("token", [999_999, -999_999])
def test_a_stop_token_outside_the_vocabulary(server, path, stream, token):
    body = body_for(server, path, stream=stream, stop_token_ids=[token], min_tokens=2)
    assert worded(server, "`stop_token_ids` holds a token id outside") in refusal(server, path, body)


@pytest.mark.newest
@both_ways
@pytest.mark.parametrize("path", ROUTES)
@pytest.mark.parametrize("reason", SCHEMAS)
def test_a_schema_that_the_grammar_engine_cannot_take(server, path, stream, reason):
    body = body_for(server, path, stream=stream, **with_schema(path, SCHEMAS[reason]))
    assert worded(server, reason) in refusal(server, path, body)


@pytest.mark.newest
@both_ways
@pytest.mark.parametrize("path", [CHAT, RESPONSES, MESSAGES])
def test_a_forced_tool_whose_schema_crashes_the_compiler(server, path, stream):
    tool = with_forced_tool(path, {"type": "object", "properties": {"a": NUL}})
    body = body_for(server, path, stream=stream, **tool)
    assert worded(server, "crashes the compiler") in refusal(server, path, body)


TAG = {"type": "structural_tag", "format": {"type": "json_schema", "json_schema": NUL}}
OTHERS = [
    (CHAT, {"response_format": TAG}, "crashes the compiler"),
    (CHAT, {"structured_outputs": {"structural_tag": json.dumps(TAG)}}, "crashes the compiler"),
    (CHAT, {"structured_outputs": {"regex": "\0"}}, "crashes the compiler"),
    (CHAT, {"structured_outputs": {"grammar": "root ::= missing"}}, "cannot take this grammar"),
    (CHAT, {"kv_transfer_params": {"prompt_token_ids": [-5]}}, "outside this model's vocabulary"),
    (CHAT, {"kv_transfer_params": {"prompt_token_ids": [1.5]}}, "Expected `int`"),
    (CHAT, {"mm_processor_kwargs": {"crop_size": 4}}, "`mm_processor_kwargs` may hold only"),
    (CHAT, {"repetition_penalty": 1e-300}, "`repetition_penalty` must be"),
    (CHAT, {"allowed_token_ids": [5], "stop_token_ids": [5], "min_tokens": 2}, "rules out every token"),
    (CHAT, {"logprobs": True, "logprob_token_ids": [5]}, "spark_speculative_tokens: 0"),
    ("/generative_scoring", {"query": "a", "items": ["b"], "label_token_ids": [5]}, "spark_speculative_tokens: 0"),
    (CHAT, {"cache_salt": "a" * 2000}, "`cache_salt`"),
    (CHAT, {"stop": ["\ud800"]}, "half of a surrogate pair"),
    (TOKENS, {"prompt_logprobs": 1, "skip_reading_prefix_cache": False}, "`prompt_logprobs` needs"),
    ("/scale_elastic_ep", {"new_data_parallel_size": 2}, "may not resize"),
]


@pytest.mark.newest
@both_ways
@pytest.mark.parametrize(("path", "options", "reason"), OTHERS, ids=range(len(OTHERS)))
def test_their_kin(server, path, options, reason, stream):
    assert worded(server, reason) in refusal(server, path, body_for(server, path, stream=stream, **options))


@pytest.mark.newest_in_faults
def test_what_only_the_route_for_tokens_lets_through(server):
    past_the_context = {"token_ids": [5] * (CONTEXT - 2), "sampling_params": {"min_tokens": 10, "max_tokens": 10}}
    assert "`min_tokens`" in refusal(server, TOKENS, past_the_context)
    features = {"mm_hashes": {"image": ["a"]}, "mm_placeholders": {"image": [{"offset": 99, "length": 9}]}}
    assert "`features`" in refusal(server, TOKENS, body_for(server, TOKENS) | {"features": features})


@pytest.mark.newest
@pytest.mark.parametrize(
    "options",
    [
        {"max_tokens": 2**31},
        {"max_tokens": 2**63 - 1},
        {"seed": 2**63},
        {"stop_token_ids": list(range(1, 200)), "min_tokens": 2},
        {"allowed_token_ids": [5] * 1025},
        {"bad_words": [f"a{number}" for number in range(200)]},
        {"bad_words": ["a" * 1000, "b" * 1000]},
    ],
    ids=range(7),
)
def test_what_would_overflow_the_model_runners_arrays(server, options):
    body = {"token_ids": [5, 6], "sampling_params": {"max_tokens": 4} | options}
    assert post(server, TOKENS, body).status_code in (200, 400)
    assert ask(server, "chat", BRIEF).content == ANSWER


@pytest.mark.newest_in_faults
def test_keywords_are_told_from_names_and_from_those_that_xgrammar_enforces(server):
    properties = CITY_SCHEMA["properties"] | {
        "contains": {"type": "string", "format": "path"},
        "tags": {"type": "object", "propertyNames": {"type": "string"}, "default": {"multipleOf": 1}},
    }
    assert ask(server, "chat", BRIEF, schema=CITY_SCHEMA | {"properties": properties}).content == JSON_ANSWER


@pytest.mark.newest
@pytest.mark.parametrize("constraint", [{"choice": ["yes"]}, {"regex": "yes"}, {"grammar": 'start: "yes"'}], ids=str)
def test_each_kind_of_grammar_still_binds(server, constraint):
    assert ask(server, "chat", BRIEF, structured_outputs=constraint).content == "yes"


@pytest.mark.newest
@pytest.mark.parametrize("first", ["is refused", "is counted"])
def test_an_image_that_did_not_reach_the_engine_can_be_sent_again(server, first):
    content = with_image(BRIEF, data_url(shade=200 + len(first)), "messages")
    if first == "is refused":
        assert not post(server, MESSAGES, body_for(server, MESSAGES, content, **with_schema(MESSAGES, NUL))).ok
    else:
        assert post(server, f"{MESSAGES}/count_tokens", body_for(server, MESSAGES, content)).ok
    assert ask(server, "messages", content).content == ANSWER


@pytest.mark.newest_in_faults
def test_generated_requests_get_an_answer_or_a_short_refusal(server):
    statuses, faults = generated.run(server, range(600))
    assert not faults, "\n".join(faults)
    assert min(statuses[200], statuses[400]) > 100


def test_a_request_is_answered_when_no_note_can_be_written(server):
    moved = server.notes.rename(server.notes.with_name("moved"))
    try:
        assert ask(server, "chat", BRIEF).content == ANSWER
    finally:
        moved.rename(server.notes)
    assert "for lack of notes" in server.log.read_text()


@pytest.mark.newest_in_faults
def test_a_client_that_leaves_leaves_no_note(server):
    body = body_for(server, CHAT, "Hello", stream=True, max_tokens=3000, thinking_token_budget=-1)
    with post(server, CHAT, body, stream=True):
        assert any(server.notes.glob("running-*"))
    deadline = time.monotonic() + 60
    while any(server.notes.glob("running-*")) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(server.notes.glob("running-*"))


@pytest.mark.parametrize(("path", "event"), [(CHAT, "data: "), (MESSAGES, "error"), (RESPONSES, "response.failed")])
def test_a_grammar_that_fails_only_while_sampling_says_so(server, path, event):
    body = body_for(server, path, **with_forced_tool(path, {"$ref": "#"})) | {
        "max_tokens": 200,
        "max_output_tokens": 200,
    }
    assert "No output satisfies" in refusal(server, path, body)
    events = post(server, path, body | {"stream": True}).text.removesuffix("data: [DONE]\n\n").strip().split("\n\n")
    assert events[-1].removeprefix("event: ").startswith(event)
    assert "No output satisfies" in events[-1]


def test_a_schema_that_takes_too_long_to_compile(server):
    schema = {"anyOf": [{"properties": {f"p{n}": {"type": "string", "maxLength": 200 + n}}} for n in range(5000)]}
    assert "to compile" in refusal(server, CHAT, body_for(server, CHAT, **with_schema(CHAT, schema)))
