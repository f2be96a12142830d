"""Past the limit on images, those of earlier turns give way to a note."""

import copy
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from host.answer_guard.mending.images import NOTE, fit_images, how_many_give_way
from host.answer_guard.replying.refusals import RefusedError
from tests.guard.clients import both_ways, repairs
from tests.guard.dialects import ROUTES, Chat, Responses, chat_prompt, dialect, events, post, prompt_length
from tests.guard.script import ANSWER, BRIEF

LIMIT = 4


def conversation(words, parts, in_results=False):
    """A turn for each part."""
    if in_results:
        turns = [[words.call({}), words.result(part)] for part in parts]
    else:
        turns = [[words.assistant("Yes?"), words.user(part)] for part in parts]
    return [words.user(words.text(BRIEF)), *(message for turn in turns for message in turn)]


@pytest.mark.not_newest(route="/v1/chat/completions/batch", in_results=True)
@pytest.mark.newest
@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("in_results", [False, True])
def test_a_fifth_image_turns_the_first_three_into_notes(server, route, in_results):
    words, before = dialect(route), repairs(server, "images")
    images = [words.image(shade) for shade in range(LIMIT + 1)]
    prompt_length(server, route, conversation(words, images[:LIMIT], in_results))
    expected = prompt_length(server, route, conversation(words, [words.text(NOTE)] * 3 + images[3:], in_results))
    assert repairs(server, "images") == before
    assert prompt_length(server, route, conversation(words, images, in_results)) == expected
    assert repairs(server, "images") == before + 1


@pytest.mark.newest
@pytest.mark.slow
def test_the_model_gets_the_notes_and_answers(server):
    messages = conversation(Chat(), [Chat().image(shade) for shade in range(LIMIT + 1)])
    notes, _, images = chat_prompt(server, messages).rpartition(NOTE)
    assert (notes.count(NOTE), notes.count("<|vision_start|>"), images.count("<|vision_start|>")) == (2, 0, 2)
    chunks = events(post(server, "/v1/chat/completions", messages, stream=True, max_tokens=64))
    assert ANSWER in "".join(choice["delta"].get("content") or "" for chunk in chunks for choice in chunk["choices"])


@pytest.mark.newest
@pytest.mark.slow
def test_a_tools_image_needs_no_detail(server):
    image = {key: value for key, value in Responses().image(0).items() if key != "detail"}
    plain, detailed = (conversation(Responses(), [part], in_results=True) for part in (image, Responses().image(0)))
    assert prompt_length(server, "/v1/responses", plain) == prompt_length(server, "/v1/responses", detailed)


@pytest.mark.newest
@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
@both_ways
def test_too_many_in_the_latest_turn_are_refused_until_another_follows(server, route, stream):
    words = dialect(route)
    crowded = [words.user(*map(words.image, range(LIMIT + 1)))]
    reply = post(server, route, crowded, stream=stream)
    assert reply.status_code == 400
    assert "limit is 4 (spark_max_images)" in reply.json()["error"]["message"]
    assert post(server, route, [*crowded, words.user(words.text("Never mind"))]).status_code == 200


@pytest.mark.parametrize("words", [Chat(), Responses()], ids=["chat", "responses"])
@pytest.mark.parametrize("last", [[], [{"role": "system", "content": "Be brief."}], [Chat().assistant("I see")]])
def test_the_results_of_parallel_calls_are_one_turn(words, last):
    with pytest.raises(RefusedError, match="the latest turn has 3, and this server's limit is 2"):
        fit_images([words.call("{}"), *(words.result(words.image(shade)) for shade in range(3)), *last], 2)


def test_a_growing_conversation_changes_its_past_only_at_every_third_image():
    def fitted(images):
        messages = copy.deepcopy(conversation(Chat(), map(Chat().image, range(images))))
        fit_images(messages, LIMIT)
        return messages

    prompts = pairwise(map(fitted, range(13)))
    assert [images for images, (old, new) in enumerate(prompts, 1) if new[: len(old)] != old] == [5, 8, 11]


@settings(derandomize=True, database=None)
@given(st.lists(st.integers(0, 10), min_size=1), st.integers(0, 8))
def test_the_latest_images_stay_and_none_gives_way_without_need(counts, limit):
    before, after = how_many_give_way(counts[:-1], limit), how_many_give_way(counts, limit)
    assert min(counts[-1], limit) <= sum(counts) - after <= limit
    assert after == before if sum(counts) - before <= limit else after > before
