"""bench and ladder as a user runs them, and tune's load, on real vLLM with the guard.

The stand-in thinks until it is stopped.
"""

import json
import signal
import time

import pytest
import requests

from checks.metrics import Metrics
from sparkwright.measure.ladder import run_file
from sparkwright.measure.locations import Server
from sparkwright.measure.workloads import Workload
from sparkwright.tune import rounds, search
from tests.measure.pages import Page
from tests.support import vllm
from tests.support.box import BIN, Run

pytestmark = pytest.mark.slow
ANSWER = "<script>alert(1)</script> Answer: 25"  # right for `tank`, and for no other task
BUDGETS = {"low": 8, "medium": 16, "high": 24, "xhigh": 40}
TWO_TASKS = ("--tasks", "tank,digits", "--max-tokens", 96)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model = vllm.make_standin(tmp_path_factory.mktemp("model"), "--answer", ANSWER)
    with vllm.serve(model, settings={"thinking_budget": BUDGETS, "max_model_len": 4096}) as running:
        yield running


@pytest.fixture
def start(server, tmp_path):
    (tmp_path / "key").write_text(server.key)
    target = ["--url", server.url, "--api-key-file", "key", "--json", "report.json", "--html", "page.html"]
    yield lambda name, *flags: Run([BIN / "sparkwright", name, *target, *map(str, flags)], cwd=tmp_path)
    written = [path for path in tmp_path.rglob("*.*") if path.is_file()]
    assert written and not any(server.key in path.read_text("utf-8") for path in written)


def results(tmp_path):
    return json.loads((tmp_path / "report.json").read_text()), Page((tmp_path / "page.html").read_text("utf-8"))


def column(run, figure):
    return {effort: figures[figure]["value"] for effort, figures in run["efforts"].items()}


def generated(server):
    reply = requests.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {server.key}"}, timeout=30)
    return Metrics(reply.text).total("generation_tokens_total")


def test_bench_measures_each_cell_with_new_prompts_of_the_length_asked(start, server, tmp_path):
    before = generated(server)
    start("bench", "--prompt-tokens", "400,1200", "--concurrency", "1,3", "--output-tokens", 16, "--rounds", 2).exits(0)
    report, page = results(tmp_path)
    cells = report["runs"][0]["cells"]
    assert [(cell["concurrency"], cell["generated_tokens"]) for cell in cells] == [(1, 32), (3, 96)] * 2
    assert generated(server) - before == 256 + 8 + 3  # the cells, the warm-up, and sizing the prompts
    for cell in cells:
        assert cell["counted_prompt_tokens"] == pytest.approx(cell["prompt_tokens"], abs=64)
        assert (cell["prefix_cache_hit_rate"], cell["other_traffic"]) == (0, False)
        assert 0 < cell["ttft_seconds"] <= cell["worst_ttft_seconds"] < cell["seconds"]
    assert len(page.all("circle")) == 4 * len(cells)
    start("bench", "--prompt-tokens", 4096).exits(2, "do not fit the server's context of 4,096")


def test_a_workload_hits_the_cache_only_where_its_requests_share_a_prefix(start, server, tmp_path):
    def bench(*openings):
        lines = [{"messages": [{"role": "user", "content": f"{each * 900} {n}"}]} for n, each in enumerate(openings)]
        (tmp_path / "work.jsonl").write_text("\n".join(map(json.dumps, lines)))
        start("bench", "--workload", "work.jsonl", "--concurrency", 1, "--rounds", 4).exits(0, "workload work.jsonl")
        return results(tmp_path)[0]["runs"][0]["cells"][0]

    shared, repeated = bench("a", "a"), bench("a")
    assert shared["prefix_cache_hit_rate"] == pytest.approx(0.45, abs=0.06) and repeated["prefix_cache_hit_rate"] == 0
    assert (shared["empty"], shared["other_traffic"]) == (0, False) and shared["decode_tokens_per_second"] > 0
    assert shared["generated_tokens"] > 4 * BUDGETS["medium"]  # it thought, as the server's clients would have it
    start("bench", "--workload", "agent", "--concurrency", 1).exits(1, "agent, request 1: HTTP 400", "is too long")


def test_a_trial_of_tune_checks_each_streams_answer_and_counts_what_the_engine_counts(server):
    workload = Workload("notes", [{"messages": [{"role": "user", "content": "A note"}], "max_tokens": 48}], ["line 1"])
    before, deadline = generated(server), time.monotonic() + 600
    measured = rounds.measure(Server.at(server.url, server.key, None), workload, 2, deadline, say=print)
    result = search.judge(search.Step("incumbent", "incumbent", {}), measured)
    assert (result.outcome, len(result.rates)) == ("measured", search.ROUNDS)
    assert (search.mistakes(result.rounds), search.empties(result.rounds)) == ((0, 8), (0, 30))
    assert generated(server) - before == sum(each.figures["generated_tokens"] for each in result.rounds)


def test_ladder_outlives_an_outage_ctrl_c_and_a_kill_then_differs_from_the_raw_model(start, server, tmp_path):
    def ladder(*flags):
        return start("ladder", *TWO_TASKS, *flags)

    first = ladder("--samples", 1000, "--jobs", 2).says(" 2/10000 ")
    server.keys_file.write_text("another-key\n")
    first.says("trying again")
    server.keys_file.write_text(server.key)
    (path,) = (tmp_path / "ladder-runs").iterdir()
    first.says(f" {len(run_file.load(path).samples) + 1}/10000 ").process.send_signal(signal.SIGINT)
    first.exits(130, "Run the same command to resume")

    second = ladder("--samples", 1000, "--jobs", 2).says(f" {len(run_file.load(path).samples) + 1}/10000 ")
    second.process.kill()
    second.process.wait()
    path.write_bytes(path.read_bytes()[:-20])
    kept = run_file.load(path).samples
    ladder("--samples", 4).exits(0, f"has {len(kept)} samples", "as served: in order", "--raw measures")
    assert run_file.load(path).samples[: len(kept)] == kept

    report, page = results(tmp_path)
    (served,) = report["runs"]
    # The line break that the template puts after <think> is the budget's first token.
    assert column(served, "reasoning_tokens") == {"none": 0} | {effort: n - 1 for effort, n in BUDGETS.items()}
    assert set(column(served, "empty").values()) == {0} and ANSWER in page.text
    passed = {task: {cell["passed"]["value"] for cell in levels.values()} for task, levels in served["tasks"].items()}
    assert passed == {"tank": {1}, "digits": {0}}

    ladder("--raw", "--efforts", "none,low", "--samples", 3, "--compare", path).exits(0, "B is empty less often than A")
    raw = results(tmp_path)[0]["runs"][0]
    assert (column(raw, "reasoning_tokens"), column(raw, "empty")) == ({"none": 0, "low": 96}, {"none": 0, "low": 1})

    before = path.read_bytes()
    start("ladder", "--tasks", "tank", "--max-tokens", 96).exits(2, "was measured with tasks")
    assert path.read_bytes() == before
