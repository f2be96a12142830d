"""Called by a test in tests/host, which has a box that is serving."""

import json

from rehearsal import scene
from tests.measure.pages import Page


def assert_bench_and_ladder_work(box, tmp_path):
    report, page = tmp_path / "report.json", tmp_path / "page.html"
    files = ("--json", report, "--html", page)
    key = box.sh("head -n 1 /etc/sparkwright/api-keys")

    grid = ("--prompt-tokens", "256,512", "--concurrency", "1,2", "--output-tokens", "8", "--rounds", "1")
    running = box.sparkwright("bench", *grid, *files).says("warming up")
    assert key not in box.sh("ps -e -ww -o args")
    output = running.exits(0, "with prose through chat")
    cells = json.loads(report.read_text())["runs"][0]["cells"]
    counts = [(cell["prompt_tokens"], cell["generated_tokens"], cell["failed"]) for cell in cells]
    assert counts == [(256, 8, 0), (256, 16, 0), (512, 8, 0), (512, 16, 0)]
    assert [cell["prefix_cache_hit_rate"] for cell in cells if cell["concurrency"] == 1] == [0, 0]
    assert json.loads(report.read_text())["runs"][0]["settings"]["spark_max_num_seqs"] == 16
    assert len(Page(page.read_text("utf-8")).all("svg")) == 4
    assert key not in output + report.read_text()

    plan = ("--tasks", "tank", "--efforts", "none,low", "--samples", "4", "--save-dir", tmp_path)
    box.sparkwright("ladder", *plan, *files).exits(0, "as served: in order")
    (run,) = json.loads(report.read_text())["runs"]
    assert run["release"] == box.status()["release"] and run["efforts"]["low"]["empty"]["value"] == 0
    assert scene.GO_ANSWER.strip()[-80:] in Page(page.read_text("utf-8")).text
