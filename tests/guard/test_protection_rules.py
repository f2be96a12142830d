"""The limits, the wording of errors and the notes on deaths, which need no vLLM."""

import asyncio
import json
import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from host.answer_guard.limits import Limits, counting
from host.answer_guard.quarantine import Quarantine, fingerprint_of
from host.answer_guard.quarantine.notes import FIRST_REFUSAL_SECONDS, Notes
from host.answer_guard.replying.refusals import MAX_MESSAGE_BYTES, RefusedError, clipped

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
tricky = st.text('\\",[{aé', max_size=6)
values = st.recursive(tricky | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(tricky, inner))


def inner_values(value):
    items = list(value.values()) if isinstance(value, dict) else value
    return max(1, len(items)) + sum(map(inner_values, items)) if isinstance(items, list) else 0


@seeded
@given(values, st.integers(1, 9))
def test_values_are_counted_and_text_is_not_wherever_the_steps_fall(value, step):
    body, count = json.dumps([value]).encode(), inner_values([value])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "STEP", step)
        assert counting.holds_more_values(body, count - 1)
        assert not counting.holds_more_values(body, count)


def test_another_encoding_hides_no_values():
    assert counting.holds_more_values(json.dumps(["Ģ", *[0] * 100], ensure_ascii=False).encode("utf-16"), 50)


def read(request, context=262_144):
    return asyncio.run(Limits(context).read(json.dumps(request).encode()))


def test_real_use_is_within_the_limits():
    photo = "A" * (10 << 20)
    images = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{photo}"}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": photo}},
    ]
    call = {"id": "a", "type": "function", "function": {"name": "read", "arguments": '{"a": [1, 2, 3]}'}}
    turn = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "[{,}]" * 100}]
    assert read({"messages": [{"role": "user", "content": images}, *turn * 3000]}).has_media
    assert not read({"prompt": [5] * 262_144}).has_media


def test_too_much_text_is_an_overflow():
    with pytest.raises(RefusedError, match="characters of text") as refusal:
        read({"tools": [{"description": "a" * (5 << 20)}]})
    assert refusal.value.is_overflow


@pytest.mark.parametrize("character", ["a", "😀", "\0", "\ud800"], ids=ascii)
def test_a_clipped_message_is_short_and_can_be_sent(character):
    message = clipped("Wrong: " + character * 100_000)
    assert message.encode().startswith(b"Wrong: ")
    assert len(json.dumps(message)) < MAX_MESSAGE_BYTES + 10


def test_a_retry_has_its_fingerprint_and_another_request_or_key_does_not():
    first = fingerprint_of(b"key", "/a", {"prompt": "a", "n": 1})
    assert first == fingerprint_of(b"key", "/a", {"n": 1, "prompt": "a", "stream": True, "request_id": "2"})
    assert first != fingerprint_of(b"key", "/a", {"prompt": "a", "n": 2})
    assert first != fingerprint_of(b"other", "/a", {"prompt": "a", "n": 1})
    assert fingerprint_of(b"key", "/v1/completions", {"model": "m", "prompt": "ping", "max_tokens": 1}) is None


def after_a_death(folder, *running):
    notes = Notes(folder)
    for fingerprint in running:
        notes.begin(fingerprint)
    return Notes(folder)


def verdicts(notes, *names):
    return {
        name: "refused" if notes.refused_for(name) else "apart" if notes.is_suspect(name) else "free" for name in names
    }


@pytest.mark.parametrize(
    ("deaths", "expected"),
    [
        ("k", {"k": "free"}),
        ("kab", {"k": "free", "a": "free"}),
        ("kab kab", {"k": "apart", "a": "apart"}),
        ("kab kab k", {"k": "refused", "a": "apart"}),
        ("kab kab kn", {"k": "refused", "n": "free"}),
        ("kab kab ka", {"k": "apart", "a": "apart"}),
        ("ka an", {"a": "apart", "n": "free"}),
        ("kkab kk", {"k": "refused", "a": "free"}),
        ("ka n", {"k": "free", "n": "free"}),
    ],
)
def test_requests_run_apart_after_two_deaths_and_only_one_singled_out_is_refused(tmp_path, deaths, expected):
    """Each word is a death, and its letters are the requests that were running."""
    for running in deaths.split():
        notes = after_a_death(tmp_path, *running)
    assert verdicts(notes, *expected) == expected


def test_a_refusal_lasts_an_hour_and_the_next_one_two(tmp_path, monkeypatch):
    after_a_death(tmp_path, "killer")
    notes = after_a_death(tmp_path, "killer")
    assert notes.refused_for("killer") == pytest.approx(FIRST_REFUSAL_SECONDS, abs=60)
    later = time.monotonic() + FIRST_REFUSAL_SECONDS
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert not notes.refused_for("killer")
    assert after_a_death(tmp_path, "killer").refused_for("killer") == pytest.approx(2 * FIRST_REFUSAL_SECONDS)


def test_an_answer_clears_a_request(tmp_path):
    after_a_death(tmp_path, "innocent").clear("innocent")
    assert verdicts(after_a_death(tmp_path, "innocent"), "innocent") == {"innocent": "free"}


def test_records_that_name_nobody_as_singled_out_are_read(tmp_path):
    (tmp_path / "deaths.json").write_text(json.dumps({"format": 1, "requests": {"a": [2, time.monotonic()]}}))
    assert verdicts(Notes(tmp_path), "a") == {"a": "apart"}


def test_retries_after_one_death_run_side_by_side_and_after_two_in_turn(tmp_path, monkeypatch):
    async def most_at_once():
        quarantine = Quarantine(SimpleNamespace(errored=False), SimpleNamespace(listeners=[]))
        counts = []

        async def serve():
            await asyncio.sleep(0)
            counts.append(len(list(tmp_path.glob("running-*"))))
            return True

        await asyncio.gather(*(quarantine.run(name, serve) for name in "abc"))
        return max(counts)

    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    after_a_death(tmp_path, *"abc")
    assert asyncio.run(most_at_once()) == 3
    for _ in range(2):
        after_a_death(tmp_path, *"abc")
    assert asyncio.run(most_at_once()) == 1


def test_an_ended_request_and_an_orderly_stop_blame_nobody(tmp_path):
    notes = Notes(tmp_path)
    notes.end(notes.begin("ended"))
    assert not any(tmp_path.iterdir())
    notes.begin("running")
    notes.close()
    notes.begin("late")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("damage", ["", "[]", '{"requests": {"a": 1}}', '{"requests": {"a": [2, "x"]}}'])
def test_damaged_notes_blame_nobody(tmp_path, damage):
    (tmp_path / "deaths.json").write_text(damage)
    assert not Notes(tmp_path).is_suspect("a")


def test_a_folder_that_cannot_be_written_costs_one_warning(tmp_path, caplog):
    notes = Notes(tmp_path / "missing")
    for _ in range(3):
        notes.end(notes.begin("a"))
    assert caplog.text.count("for lack of notes") == 1
