"""Requests are mended before anything has validated them."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from host.answer_guard import backports
from host.answer_guard.admitting.conversations import conversations
from host.answer_guard.mending.images import fit_images, images_in
from host.answer_guard.replying.refusals import RefusedError
from host.contract import versions
from tests.guard.dialects import ROUTES

KEYS = ["type", "role", "content", "output", "input", "tool_calls", "function", "arguments", "image_url"]
WORDS = ["user", "tool", "image", "tool_use", "tool_result", "function_call", "custom_tool_call", "auto", "", "\ud83d"]
values = st.recursive(
    st.none() | st.integers() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)
messages = st.lists(st.dictionaries(st.sampled_from(KEYS), values), max_size=3) | values


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.sampled_from(ROUTES), messages, values, values, st.sampled_from(versions.TESTED))
def test_any_shape_is_mended_once_or_refused(route, history, tools, choice, vllm):
    request = {"messages": history, "input": history, "tools": tools, "tool_choice": choice}
    with suppress(RefusedError):
        backports.mend(route, request, vllm)
        assert not backports.mend(route, request, vllm)
        for conversation in conversations(route, request):
            fit_images(conversation, 0)
            assert not any(map(images_in, conversation))
