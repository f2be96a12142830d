"""The parts of the guard that need no vLLM."""

import asyncio
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from host.answer_guard import AnswerGuard
from host.answer_guard.admitting.keys import KeyFile, offered_keys
from host.answer_guard.calls.prose import Calls
from host.answer_guard.config import VARIABLE, CannotGuardError, load_config
from host.answer_guard.thinking.budget import OUT_OF_REACH, ROOM_FOR_AN_ANSWER, asked_budget, choose_budget
from host.answer_guard.thinking.reader import Reader
from sparkwright.release.serve import guard_config
from sparkwright.settings import Settings

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
prose = st.text("ab \n</", max_size=12)


@seeded
@given(st.none() | st.integers(0, 300), st.integers(0, 300), st.integers(1, 300))
def test_a_budget_always_leaves_room(asked, default, max_tokens):
    budget = choose_budget(asked, default, max_tokens)
    assert budget <= (default if asked is None else asked)
    assert 2 * budget <= max_tokens or (budget == asked and max_tokens - budget >= ROOM_FOR_AN_ANSWER)


def test_a_default_of_minus_one_has_no_half_rule_and_yields_to_the_client():
    assert choose_budget(None, -1, 10) == OUT_OF_REACH
    assert choose_budget(2, -1, 10) == 2


@pytest.mark.parametrize("body", [{}, {"thinking": True}, {"thinking": {"type": "adaptive"}}])
def test_a_body_that_names_no_budget(body):
    assert asked_budget(body) is None


@pytest.mark.parametrize("value", [True, 1.5, -2, "9", []])
def test_what_is_not_a_budget(value):
    with pytest.raises(ValueError, match="thinking_token_budget"):
        asked_budget({"thinking_token_budget": value})


@seeded
@given(prose, prose, st.lists(st.text("ab\n>", min_size=1, max_size=3), max_size=3), st.booleans(), st.data())
def test_stop_strings_cut_the_same_answer_however_the_text_is_split(thought, answer, stops, keep, data):
    text = f"{thought}</think>{answer}"
    wanted = text
    begins = len(text) - len(answer.lstrip())
    for end in range(begins, len(text) + 1):
        if stop := next((stop for stop in stops if text[begins:end].endswith(stop)), None):
            wanted = text[: end if keep else end - len(stop)]
            break

    reader = Reader("</think>", thinking=True, calls=Calls.QWEN, stops=stops, keep_stop=keep)
    cuts = sorted(data.draw(st.sets(st.integers(1, len(text) - 1))))
    sent = ""
    for start, end in pairwise([0, *cuts, len(text)]):
        if reader.stopped_by is None:
            sent += reader.read(text[start:end], last=end == len(text))
    assert (sent, reader.answered, reader.thinking) == (wanted, bool(answer.strip()), False)


@pytest.mark.parametrize(
    ("calls", "text", "answered"),
    [
        (Calls.QWEN, "<tool_call>\n<function=look>\n</function>", True),
        (Calls.QWEN, "<tool_call> is the tag", False),
        (Calls.NONE, "<tool_call>\n<function=look>\n</function>", False),
        (Calls.ANY_TAG, "<tool_call>", True),
    ],
)
def test_only_a_real_call_straight_from_the_thought_is_an_answer(calls, text, answered):
    reader = Reader("</think>", thinking=True, calls=calls)
    reader.read(f"I will look. {text}")
    assert reader.answered == answered


def admits(path, key):
    return asyncio.run(KeyFile(path).admitted([key])) is not None


@pytest.mark.parametrize("text", ["one\ntwo", "\ufefftwo\r\none\r\n", "# laptop\n\n  two  # until May\n"])
def test_a_keys_file_as_people_save_it(tmp_path, text):
    (tmp_path / "keys").write_bytes(text.encode())
    assert admits(tmp_path / "keys", b"two")
    assert not any(admits(tmp_path / "keys", key) for key in (b"", b"# laptop", b"tw", b"\xff"))


@pytest.mark.parametrize(("content", "cause"), [(b"# two\n", "holds no key"), ("two".encode("utf-16"), "not UTF-8")])
def test_a_keys_file_with_no_readable_key(tmp_path, caplog, content, cause):
    (tmp_path / "keys").write_bytes(content)
    assert not admits(tmp_path / "keys", b"two")
    assert cause in caplog.text


def test_a_keys_file_caught_while_it_is_saved(tmp_path):
    async def ask_during_save():
        (tmp_path / "keys").write_text("")
        asyncio.get_running_loop().call_soon((tmp_path / "keys").write_text, "two")
        return await KeyFile(tmp_path / "keys").admitted([b"two"])

    assert asyncio.run(ask_during_save())


def test_either_header_may_hold_the_key():
    headers = [(b"authorization", b"bearer  one"), (b"x-api-key", b"two"), (b"authorization", b"Basic three")]
    assert offered_keys(headers) == [b"one", b"two"]


@pytest.fixture
def config_file(tmp_path, monkeypatch):
    path = tmp_path / "guard.json"
    path.write_text(json.dumps(guard_config(Settings())))
    monkeypatch.setenv(VARIABLE, str(path))
    return path


def test_the_default_body_limit_holds_a_full_context_and_four_photos(config_file):
    escaped_text, photo = Settings().max_model_len * 24, (10 << 20) * 4 // 3
    assert load_config().max_body_bytes > escaped_text + 4 * photo


@pytest.mark.parametrize(
    "change",
    [{"format": 2}, {"budgets": {"low": 1}}, {"repairs": ["resque"]}, {"public_metrics": "false"}, {"keys": "x"}],
    ids=str,
)
def test_a_bad_setting_is_named_with_its_file(config_file, change):
    config_file.write_text(json.dumps(json.loads(config_file.read_text()) | change))
    with pytest.raises(CannotGuardError, match=f'{config_file}: "{next(iter(change))}" is '):
        load_config()


def test_where_vllms_modules_are_missing_nothing_starts_and_nothing_is_served(config_file):
    sent = []

    async def app(*_):
        pytest.fail("the app was reached")

    async def receive():
        return {"type": "lifespan.startup"}

    async def send(message):
        sent.append(message)

    guard = AnswerGuard(app)
    asyncio.run(guard({"type": "lifespan", "app": app}, receive, send))
    asyncio.run(guard({"type": "http", "method": "GET", "path": "/health", "headers": []}, receive, send))
    assert sent[0]["type"] == "lifespan.startup.failed"
    assert "refuses to start: this vLLM is not as expected" in sent[0]["message"]
    assert sent[1]["status"] == 503
