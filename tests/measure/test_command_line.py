"""Bad input, saved runs, and replies that real vLLM cannot be made to give."""

import shlex
import time

import pytest

from tests.checks.scripted import completion, delta, stream
from tests.measure import runs

URL = "http://127.0.0.1:1"  # never asked: each use is refused first
ONE_SAMPLE = ("--tasks", "tank", "--efforts", "low", "--samples", 1, "--patience", 1)
USAGE = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 8}}
GOOD = stream(*[delta(reasoning_content="Hm. ")] * 3, delta("stop", content="Answer: 25"), USAGE, "[DONE]")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bench --concurrency 0", "from 1 to 256"),
        ("bench --prompt-tokens 1,024", "write 1024"),
        (f"bench --url {URL} --limit spark1", "-i and --limit choose hosts"),
        ("bench --concurrency 256 --rounds 100", "may send 20,000,000 prompt tokens"),
        ("bench --model x", "go with a URL"),
        (f"bench --url {URL} --html report.json", "name the same file"),
        (f"bench --url {URL} --html nowhere/page.html", "cannot write in"),
        ("ladder --efforts low,huge", "'huge' is none of none, low"),
        ("ladder --show missing.jsonl", "Cannot open missing.jsonl"),
        ("ladder --compare a.jsonl b.jsonl c.jsonl", "Give one of"),
        ("ladder --compare a.jsonl ./a.jsonl", "Two sides are one run"),
        ("ladder --show a.jsonl --html a.jsonl", "a.jsonl is read by this command"),
        (f"ladder --url {URL} --compare a.jsonl", "different tasks"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(command, tmp_path, line, message):
    before = runs.write(tmp_path / "a.jsonl", [runs.sample()]).read_bytes()
    result = command(*shlex.split(line))
    assert (result.status, result.out) == (2, "") and message in result.err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_two_saved_runs_are_set_side_by_side(command, tmp_path):
    runs.write(tmp_path / "a.jsonl", runs.samples({"low": 100, "high": 400}))
    runs.write(tmp_path / "b.jsonl", runs.samples({"low": 100, "high": 40}, seed=1), raw=True, model="\x1b[2J")
    result = command("ladder", "--compare", "a.jsonl", "b.jsonl")
    assert result.status == 0 and "\x1b" not in result.out
    rows = [line.split()[:3] for line in result.out.splitlines()[1:5]]
    assert rows == [[effort, side, "18"] for effort in ("low", "high") for side in "AB"]
    assert "A = spark1, as served: in order" in result.out and "B = spark1, raw: out of order" in result.out
    assert [each["sentence"] for each in result.report["differences"]] == ["At high, B thinks less than A (p < 0.001)."]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("sparkwright.measure.ladder.sampling.LONGEST_PAUSE", 0)


@pytest.mark.parametrize("bad", [(503, "restarting"), stream(delta(reasoning="Hm")), stream(delta("abort"), USAGE)])
def test_a_broken_reply_is_asked_for_again_and_never_counted(command, scripted, impatient, bad):
    replies = iter([GOOD, bad, GOOD])
    result = command("ladder", "--url", scripted(lambda _: next(replies)), *ONE_SAMPLE)
    (run,) = result.report["runs"]
    low = run["efforts"]["low"]
    assert (result.status, low["samples"], low["passed"]["value"], low["reasoning_tokens"]["value"]) == (0, 1, 1, 6)
    assert "trying again" in result.err and "does not count reasoning tokens" in run["notes"][0]


@pytest.mark.slow
def test_a_silent_server_is_given_up_on_with_the_way_to_resume(command, scripted):
    url = scripted(lambda request: GOOD if request.body["max_tokens"] < 9 else time.sleep(10))
    result = command("ladder", "--url", url, *ONE_SAMPLE)
    assert result.status == 1 and "was silent for 1 s" in result.err and "same command to resume" in result.err


def test_an_effort_that_the_template_rejects_is_named_before_anything_is_saved(command, scripted, tmp_path):
    url = scripted(lambda request: {"high": (400, "unknown"), None: completion()}.get(effort_of(request), GOOD))
    result = command("ladder", "--url", url)
    assert result.status == 1 and "At effort high: HTTP 400" in result.err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("thinks", [False, True])
def test_it_says_at_its_first_samples_that_a_model_does_not_think(command, scripted, thinks):
    url = scripted(GOOD if thinks else stream(delta(content="42"), delta("stop"), USAGE))
    lines = command("ladder", "--url", url, "--efforts", "none,high", "--samples", 2, "--jobs", 1).err.splitlines()
    warned_after = [lines[number - 1] for number, line in enumerate(lines) if "does not think" in line]
    assert [" 2/20 tank at high" in line for line in warned_after] == ([] if thinks else [True])


def effort_of(request):
    return request.body.get("reasoning_effort")


def test_raw_is_refused_where_the_server_cannot_render(command, scripted):
    result = command("ladder", "--raw", "--url", scripted((404, "no such route")))
    assert result.status == 2 and "--raw needs vLLM" in result.err


def test_a_grids_reply_without_text_has_no_first_token_and_fails(command, scripted):
    def answer(request):
        size = len(request.body["messages"][0]["content"])
        return stream(delta("length"), USAGE) if request.body.get("stream") else completion(prompt_tokens=size)

    result = command("bench", "--url", scripted(answer), "--prompt-tokens", 200)
    assert (result.status, result.report) == (1, None) and "the stream ended without text" in result.err


def test_bench_counts_usage_not_events_and_keeps_the_cells_before_a_failure(command, scripted):
    def answer(request):
        size = len(request.body["messages"][0]["content"])
        if not request.body.get("stream"):
            return completion(prompt_tokens=size)
        return (500, "out of memory") if size > 500 and request.body["max_tokens"] > 2 else GOOD

    grid = ("--prompt-tokens", "200,900,990", "--concurrency", 2, "--output-tokens", 8)
    result = command("bench", "--url", scripted(answer), *grid)
    cells = result.report["runs"][0]["cells"]
    assert [(cell["generated_tokens"], cell["failed"]) for cell in cells] == [(48, 0), (0, 6)]
    assert result.status == 1 and "Stopped early. 6 of 6 requests failed" in result.out
    assert "out of memory" in result.err
