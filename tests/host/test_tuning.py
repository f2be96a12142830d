"""`tune` on a host whose settings are really slow: one stream at a time, and no drafts for a thought that repeats.

The tests share the host and run in order, so that they need few starts.
"""

import json
import os
import pty
import signal
import subprocess
from dataclasses import replace

import pytest
import yaml

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from sparkwright.tune import progress, schedule
from tests.measure.pages import Page
from tests.support.box import ANSWERS_EMPTY, BIN, until

pytestmark = pytest.mark.faults
SLOW = {"spark_max_num_seqs": 1, "spark_gate": "health,answer"}
NGRAM = {"settings": {"spark_speculative_method": "ngram", "spark_speculative_tokens": 3}}
STREAMS = {"settings": {"spark_max_num_seqs": "streams"}}


@pytest.fixture(scope="module")
def slow_box(module_box):
    module_box.deploy(**SLOW).exits(0)
    module_box.good = module_box.status()["release"]
    return module_box


def tune(box, knobs, *flags):
    requests = [{"messages": [{"role": "user", "content": f"Note {n}"}], "max_tokens": 48} for n in range(4)]
    work, candidates = box.folder / "notes.jsonl", box.folder / "candidates.yml"
    work.write_text("\n".join(map(json.dumps, requests)))
    candidates.write_text(yaml.safe_dump({"knobs": knobs}, sort_keys=False))
    return box.sparkwright("tune", "--workload", work, "--streams", "8", "--candidates", candidates, *flags)


def await_trial(box, phase):
    until(lambda: box.phase() == phase and box.stored_state()["activations"][-1]["release"] != box.good, every=0.01)


def assert_the_incumbent_is_back(box):
    until(lambda: box.status()["activating"] is None, every=2)
    box.assert_serves(box.good)
    until(lambda: box.status()["ready"], 30)
    assert box.status()["good_releases"] == list(box.stored_state()["verdicts"]) == [box.good]


@pytest.mark.parametrize("phase", ["checking", "stopping", "waiting", "starting", "verifying", "trying"])
def test_a_killed_controller_leaves_the_incumbent_serving(slow_box, phase):
    box, start = slow_box, slow_box.engine_start()
    run = tune(box, {"drafter": {"ngram": NGRAM}}).says("Checking release")
    with box.held_in(phase):
        run.process.kill()
        run.process.wait()
    assert_the_incumbent_is_back(box)
    assert (box.engine_start() == start) == (phase == "checking")
    assert "The controller that asked for the trials is gone" in box.status()["activations"][-1]["failure"]


def test_a_closed_laptop_lets_the_lease_run_out(slow_box):
    run = tune(slow_box, {"drafter": {"ngram": NGRAM}}).says("Checking release")
    with slow_box.held_in("checking"):
        run.process.send_signal(signal.SIGSTOP)
        slow_box.sh(f"touch -d '3 minutes ago' {paths.LEASE}")
    assert_the_incumbent_is_back(slow_box)
    run.process.send_signal(signal.SIGCONT)
    run.exits(1, "The host has ended the trials", "The same command resumes")


def test_a_trial_is_kept_apart_and_one_that_the_box_goes_down_in_is_not_tried_again(slow_box):
    box = slow_box
    run = tune(box, {"drafter": {"ngram": NGRAM}}).says("Trial of ngram")
    await_trial(box, "trying")
    run.process.send_signal(signal.SIGSTOP)  # so that the trial lasts
    status = box.status()
    assert (status["healthy"], status["ready"], status["verified"]) == (True, False, False)
    box.sparkwright("verify").exits(1, "is being activated")
    box.sparkwright("rollback").exits(1, "Another deploy is running")
    run.process.send_signal(signal.SIGCONT)
    box.guest.kill()
    run.exits(1, "The same command resumes")

    journal = box.folder / "journal"
    (box.inventory / ".tuning").rename(journal)
    box.guest.up()
    box.configure(**SLOW)  # it has another port now
    journal.rename(box.inventory / ".tuning")
    assert_the_incumbent_is_back(box)
    start = box.engine_start()
    tune(box, {"drafter": {"ngram": NGRAM}}).exits(0, "The box went down during its trial", "Keep what you have")
    assert box.engine_start() == start and box.sh(f"ls {MAIN.releases}") == box.good


def test_it_asks_in_a_terminal_and_breaks_a_trial_off_when_the_time_is_up(slow_box):
    box, knobs = slow_box, {"streams": {"streams": STREAMS}}
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    command = [BIN / "sparkwright", "tune", "-i", box.inventory]
    declined = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    assert declined.returncode == 1 and "Go on? [y/N] Stopped, as asked" in declined.stderr, declined.stderr

    killed = tune(box, knobs).says("Checking release").process
    killed.kill()
    killed.wait()
    (journal,) = (box.inventory / ".tuning").glob("*.jsonl")
    with progress.saving(journal, saved := progress.load(journal)) as save:
        # So that a trial is expected to take a second.
        saved.results[:] = [replace(saved.results[0], seconds=1 - schedule.START_SECONDS[1])]
        save()
    assert_the_incumbent_is_back(box)
    tune(box, knobs, "--hours", "0.003").exits(0, "Checking release", "streams was skipped. There was no time left")
    assert_the_incumbent_is_back(box)


def test_a_crash_a_failed_gate_and_a_refusal_are_told_apart_and_downloads_are_pruned(slow_box):
    box, small = slow_box, "HuggingFaceTB/SmolLM2-135M-Instruct"
    mute = {"settings": ANSWERS_EMPTY}
    run = tune(box, {"one": {"small": {"settings": {"spark_model": small}}, "dying": STREAMS, "mute": mute}})
    run.says("Trial of dying").says("Starting release")
    with box.held_in("trying"):
        box.signal_engine_core("KILL")
    output = run.exits(0, f"Download {small}", "Keep what you have", "small was skipped. It was refused before any")
    assert "dying was rejected" in output and "mute was rejected. It did not start and pass the gate" in output
    assert_the_incumbent_is_back(box)
    assert box.sh(f"ls {MAIN.releases}; find {paths.CHECKPOINTS} -type f -size +1k") == box.good


def test_it_resumes_after_ctrl_c_rejects_empty_answers_and_deploys_a_winner_that_bench_confirms(slow_box):
    box, before, after = slow_box, slow_box.folder / "before.json", slow_box.folder / "after.json"
    report, page = box.folder / "report.json", box.folder / "page.html"
    bench = ("bench", "--workload", "code", "--streams", "8", "--rounds", "2", "--output-tokens", "96")
    box.sparkwright(*bench, "--json", before).exits(0, "the workload code")
    knobs = {
        "drafter": {"ngram": NGRAM},
        "streams": {"streams": STREAMS, "greedy": {"settings": {"spark_memory_fraction": 0.99}}},
        "checkpoint": {"mute": {"settings": ANSWERS_EMPTY | {"spark_gate": "health"}}},
    }
    run = tune(box, knobs).says("Trial of streams")
    await_trial(box, "checking")
    run.process.send_signal(signal.SIGINT)
    run.exits(130, "Expect about 5 starts", "The same command resumes")

    tune(box, knobs, "--apply", "--json", report, "--html", page).exits(0, "Resuming after 2 trials")
    found = json.loads(report.read_text())
    trials = {trial["name"]: trial for trial in found["trials"] if trial["role"] == "candidate"}
    assert trials["greedy"]["outcome"] == "skipped" and "spark_memory_fraction 0.99 needs" in trials["greedy"]["reason"]
    assert trials["mute"]["outcome"] == "rejected" and "replies were empty" in trials["mute"]["reason"]
    assert [found["trials"][end]["name"] for end in (0, -1)] == ["incumbent", "incumbent"]
    assert found["winner"]["changes"]["spark_max_num_seqs"] == 8 and found["gain"]["value"] > 1.5
    assert len(Page(page.read_text("utf-8")).all("circle")) >= 5

    status = box.status()
    assert status["good_releases"] == [trials[found["winner"]["name"]]["release"], box.good] and status["verified"]
    assert set(box.sh(f"ls {MAIN.releases}").split()) == set(status["good_releases"]) and box.ask() == scene.ANSWER
    assert "/srv/mute" not in box.sh(f"cat {paths.CHECKPOINT_RECORDS}/*")
    box.sparkwright("plan").exits(0, "Nothing to change")
    box.sparkwright(*bench, "--compare", before, "--json", after).exits(0, "spark_max_num_seqs: 1 -> 8")
    (comparison,) = json.loads(after.read_text())["comparisons"]
    assert comparison["cells"][0]["total_tokens_per_second"]["ratio"] > 1.5
