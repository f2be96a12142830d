"""Workloads, and the comparison of saved runs."""

import json
import shlex
from itertools import pairwise

import pytest

from sparkwright.errors import BadInput
from sparkwright.measure import WORKLOADS, workloads
from tests.checks.scripted import delta, stream
from tests.measure.pages import MARKUP, Page
from tests.released.stored import FIXTURES

LINE = b'{"messages": [{"role": "user", "content": "Hello"}]}'
USAGE = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 8}}
CALL = [{"index": 0, "function": {"name": "run"}}]
RELEASED = FIXTURES / "measured/bench.json"


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_shipped_workload_is_what_a_users_file_could_be_and_sets_no_sampling(tmp_path, name):
    shipped = workloads.load(name)
    (tmp_path / "copy.jsonl").write_text("\n".join(map(json.dumps, shipped.requests)))
    assert workloads.load(str(tmp_path / "copy.jsonl")).identity["digest"] == shipped.identity["digest"]
    assert len(shipped.requests) >= 15 and {key for each in shipped.requests for key in each} <= {"messages", "tools"}


def test_each_request_of_the_agent_adds_a_short_turn_to_the_one_before():
    requests = [each["messages"] for each in workloads.load("agent").requests]
    for before, after in pairwise(requests):
        assert after[: len(before)] == before and after[-1]["role"] in ("user", "tool")
        assert len(json.dumps(before)) > 0.85 * len(json.dumps(after))


def test_a_file_as_people_save_it(tmp_path):
    batch = b'{"custom_id": "1", "body": ' + LINE + b"}"
    (tmp_path / "w.jsonl").write_bytes(b"\xef\xbb\xbf" + LINE + b"\r\n\r\n" + batch + b"\r\n")
    loaded = workloads.load(str(tmp_path / "w.jsonl"))
    assert loaded.requests == [json.loads(LINE)] * 2 and loaded.places[1].endswith("w.jsonl:3")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "holds no request"),
        (LINE + b"\n" + LINE[:-1], "w.jsonl:2: not JSON at column"),
        (b"[\n" + LINE + b"\n]", "w.jsonl:1: not JSON"),
        (b'{"prompt": "Hello"}', "w.jsonl:1: a request needs `messages`"),
        (b'{"messages": [{"content": "Hello"}]}', "each with a `role`"),
        (LINE[:-1] + b', "n": 2}', "w.jsonl:1: n: "),
        (LINE[:-1] + b', "max_tokens": "9"}', "max_tokens: write a whole number"),
        (LINE[:-1] + b', "top_p": NaN}', "not finite"),
        (b"[" * 100_000, "nesting is too deep"),
        (LINE.replace(b"e", b"\xe9"), "Save it as UTF-8"),
        (LINE.decode().encode("utf-16"), "not readable as text"),
        ((LINE + b"\n") * 10_001, "over 10,000 requests"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(tmp_path, content, message):
    (tmp_path / "w.jsonl").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        workloads.load(str(tmp_path / "w.jsonl"))


def test_no_lap_or_run_shares_a_salt_and_a_request_keeps_its_own_limit():
    own = workloads.Workload("own", [{"max_completion_tokens": 7}, {}], ["a", "b"])
    bodies = [request.body for _ in range(2) for request in own.to_send(1, 4)]
    assert [body["max_tokens"] for body in bodies[:2]] == [512, 7] and "max_completion_tokens" not in bodies[1]
    salts = [body["cache_salt"] for body in bodies]
    assert salts[::2] == salts[1::2] and len(set(salts)) == 4
    assert own.to_send(0, 1, output_tokens=3)[0].body["max_tokens"] == 3


def test_a_tool_call_is_an_answer_a_thought_is_none_and_a_refused_line_is_named(command, scripted, tmp_path):
    replies = {
        "call": stream(delta(tool_calls=CALL), delta("tool_calls"), USAGE),
        "think": stream(delta(reasoning="Hm"), delta("stop"), USAGE),
        "bad": (400, "too long"),
    }
    lines = [{"messages": [{"role": "user", "content": text}]} for text in replies]
    (tmp_path / "w.jsonl").write_text("\n".join(map(json.dumps, lines)))
    url = scripted(lambda request: replies[request.body["messages"][0]["content"]])
    result = command("bench", "--url", url, "--workload", "w.jsonl", "--concurrency", 1, "--rounds", 3)
    (cell,) = result.report["runs"][0]["cells"]
    assert (result.status, cell["empty"], cell["failed"], cell["generated_tokens"]) == (1, 1, 1, 16)
    assert "w.jsonl:3: HTTP 400" in result.out and "1 of 3 replies had no answer" in result.out


def test_two_saved_runs_are_compared_with_their_settings(command, tmp_path):
    for name, factor, seqs in (("a", 1, 1), ("b", 2, MARKUP)):
        report = json.loads(RELEASED.read_text())
        report["runs"][0]["settings"] = {"spark_max_num_seqs": seqs, "spark_port": 8000}
        report["runs"][0]["cells"][1]["total_tokens_per_second"] *= factor
        (tmp_path / f"{name}.json").write_text(json.dumps(report), "utf-8-sig")
    result = command("bench", "--compare", "a.json", "b.json", "--html", "page.html")
    (comparison,) = result.report["comparisons"]
    assert [cell["total_tokens_per_second"]["ratio"] for cell in comparison["cells"]] == [1, 2]
    assert comparison["changed_settings"] == {"spark_max_num_seqs": [1, MARKUP]} and " 2.00 " in result.out
    assert MARKUP in Page((tmp_path / "page.html").read_text("utf-8")).text
    assert "no record of its settings" in command("bench", "--compare", RELEASED, "b.json").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--workload code --prompt-tokens 64", "Leave --prompt-tokens out"),
        ("--compare a.json a.json --workload code", "Give `--compare A B` alone"),
        ("--compare a.json --html ./a.json", "a.json is read by this command"),
        ("--compare a.json gone.json", "gone.json: No such file"),
        (f"--compare a.json {FIXTURES / 'measured/ladder.json'}", "ladder.json: runs.0."),
        (f"--compare a.json {RELEASED}", "share no cell"),
    ],
)
def test_bad_input_is_refused(command, tmp_path, line, message):
    (tmp_path / "a.json").write_text(RELEASED.read_text().replace('"output_tokens": 8', '"output_tokens": 9'))
    result = command("bench", *shlex.split(line))
    assert (result.status, result.out, result.report) == (2, "", None) and message in result.err
