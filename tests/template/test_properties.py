"""What must hold for any conversation. Seeded, so every run tries the same ones."""

import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.template.prompts import (
    CLOSED,
    OFF,
    ON,
    OPEN,
    answer,
    assistant,
    call,
    calling,
    developer,
    parts,
    system,
    tool,
    turn,
    user,
)
from tests.template.runtimes import RUNTIMES

pytestmark = pytest.mark.slow

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
END = "<|im_end|>\n"


def made_of(*fragments, most=6):
    return st.lists(st.sampled_from(fragments), max_size=most).map("".join)


PROSE = ("a", "é😀", " ", "\n", '"', "\\", "\\n", "{{ x }}", "<", ">", "{", "]", ":", ",", "$&", "\t", "/")
MARKUP = ("<think>", "</think>", "\n</think>\n", "\n```\n", "<tool_response>", "</tool_response>")
texts = made_of(*PROSE, *MARKUP, "<|think_", "off|>", OFF, ON)
contents = texts | st.lists(texts, min_size=1, max_size=3).map(lambda pieces: parts(*pieces))


def objects(strings, numbers, keys=None):
    keys = strings if keys is None else keys
    values = st.recursive(
        strings | numbers | st.booleans() | st.none(),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )
    return st.dictionaries(keys, values, max_size=4)


# Small integers and plain keys stay clear of the engines' pinned differences.
arguments = objects(made_of(*PROSE), st.integers(-999, 999), keys=made_of("a", "é", "items", most=2))
messages = st.one_of(
    *(st.builds(role, contents) for role in (system, developer, user, tool, assistant)),
    st.builds(assistant, contents, reasoning_content=texts),
    st.builds(calling, arguments | arguments.map(lambda value: json.dumps(value, ensure_ascii=False))),
)
conversations = st.lists(messages, min_size=1, max_size=7)
options = st.fixed_dictionaries(
    {"add_generation_prompt": st.just(True)},
    optional={
        "model_family": st.sampled_from(["qwen3.8", "qwen3.6"]),
        "reasoning_effort": st.sampled_from(["none", "low", "medium", "high", "max"]),
        **dict.fromkeys(
            ["enable_thinking", "preserve_thinking", "keep_empty_think", "sweep_on_think_off"], st.booleans()
        ),
    },
)


@pytest.fixture(scope="module")
def render(engine):
    return lambda conversation, **kwargs: engine("jinja2")({"messages": conversation, **kwargs})


@seeded
@given(conversations, options)
def test_turns_are_balanced(render, conversation, kwargs):
    one_turn = r"<\|im_start\|>(system|user|assistant)\n((?!<\|im_).)*<\|im_end\|>\n"
    whole = f"({one_turn})*({re.escape(OPEN)}|{re.escape(CLOSED)})"
    assert re.fullmatch(whole, render(conversation, **kwargs), re.DOTALL)


@seeded
@given(
    st.lists(
        st.tuples(
            st.sampled_from([system, developer, user, tool, assistant, calling]),
            st.lists(texts, min_size=1, max_size=4),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_no_text_is_lost_repeated_or_moved(render, shapes):
    """Numbered words go between pieces of markup, in every kind of message, and must all come out in order."""
    words, conversation = [], []
    for build, separators in shapes:
        words += (new := [f"word{len(words) + offset}." for offset in range(len(separators))])
        conversation.append(build("".join(separator + word for separator, word in zip(separators, new, strict=True))))
    assert re.findall(r"word\d+\.", render(conversation)) == words


@seeded
@given(conversations, st.sampled_from(["low", "medium", "xhigh"]))
def test_adding_a_message_keeps_the_prompt_before_it(render, conversation, effort):
    roles = [message["role"] for message in conversation]
    for count in range(1, len(conversation)):
        before, after = (render(conversation[:end], reasoning_effort=effort) for end in (count, count + 1))
        if set(roles[: count + 1]) <= {"system", "developer"}:
            continue  # The leading block is one turn; see the next test.
        if roles[count - 1] == roles[count] == "tool":
            before = before.removesuffix(END)
        assert after.startswith(before)


def test_the_two_turns_that_grow_instead(render):
    assert render([system("A"), system("B")]) == turn("system", "A\nB")
    assert render([system("A"), system(OFF)], reasoning_effort="low") == turn("system", "A")
    assert not render([tool("A"), tool("B")]).startswith(render([tool("A")]))


@seeded
@given(conversations, st.booleans())
def test_a_reply_continues_the_prompt_that_asked_for_it(render, conversation, thinking):
    asked = render(conversation, add_generation_prompt=True, enable_thinking=thinking)
    reply = assistant("So.", reasoning_content="Hm." if asked.endswith(OPEN) else None)
    assert render([*conversation, reply, user(OFF)], enable_thinking=thinking).startswith(asked)


@seeded
@given(
    objects(
        made_of(*PROSE, "\\u0022", "\b\f\r", "items"), st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    ),
    st.sampled_from([{}, {"separators": (",", ":")}, {"indent": "\t"}]),
)
def test_a_json_string_equals_its_dict(render, value, layout):
    assert render([calling(json.dumps(value, ensure_ascii=False, **layout))]) == render([calling(value)])


@seeded
@given(arguments, st.data())
def test_damaged_json_appears_whole(render, value, data):
    text = json.dumps({"k": value}, ensure_ascii=False)
    for at in data.draw(st.lists(st.integers(0, len(text) - 1), min_size=3, max_size=3)):
        damaged = text[:at] + text[at + 1 :]
        try:
            json.loads(damaged, strict=False)
        except ValueError:
            assert render([calling(damaged)]) == answer(call(damaged + "\n"))


@seeded
@given(st.lists(st.tuples(st.integers(0, 60), st.sampled_from([ON, OFF, ">", "x"])), max_size=8))
def test_switches_go_however_they_are_nested(render, insertions):
    text = ""
    for at, piece in insertions:
        text = text[:at] + piece + text[at:]
    left, ending = text, OPEN
    while found := re.search(r"<\|think_(on|off)\|>", left):
        left, ending = left[: found.start()] + left[found.end() :], OPEN if found[1] == "on" else CLOSED
    assert render([user(text)], add_generation_prompt=True) == turn("user", left) + ending


@seeded
@given(conversations, options)
def test_minified_equals_full(engine, conversation, kwargs):
    variables = {"messages": conversation, **kwargs}
    assert engine("jinja2", minified=True)(variables) == engine("jinja2")(variables)


@settings(seeded, max_examples=150)
@given(conversations, options)
def test_all_engines_agree(engine, conversation, kwargs):
    prompts = {runtime: engine(runtime)({"messages": conversation, **kwargs}) for runtime in RUNTIMES}
    assert prompts == dict.fromkeys(RUNTIMES, prompts["jinja2"])
