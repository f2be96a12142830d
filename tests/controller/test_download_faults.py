"""A download outlasts the passing faults of a hub and a network, and says why it ends."""

import errno
import re
import socket
import time

import pytest
from huggingface_hub import constants

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import Checkpoint
from host.installer import checkpoint, download, hub
from host.records import weights
from sparkwright.bundle import collect
from sparkwright.release.sources import Source
from tests.support.hub import GONE, GOOD, OLD, PIN, ScriptedHub


@pytest.fixture
def pauses(monkeypatch):
    """Records each pause in place of waiting."""
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken


@pytest.fixture
def provide(scripted, pauses, tmp_path, monkeypatch):
    """Runs a deploy's checkpoint job, for a pin that is only found in the history. Returns the weights it got."""
    monkeypatch.setattr(paths, "CHECKPOINTS", tmp_path)
    monkeypatch.setattr(paths, "CHECKPOINT_RECORDS", tmp_path / "records")
    monkeypatch.setattr(weights, "describe", lambda *_: {})  # it wants a config.json, which this hub lacks
    monkeypatch.setattr(weights.store, "flush", lambda _: None)

    def run():
        checkpoint.provide(print, "me/model", GONE, PIN, None)
        return (tmp_path / "models--me--model/snapshots" / OLD / "model.safetensors").read_bytes()

    return run


FILE = "/resolve/"
MIDWAY = [ScriptedHub.cut, ScriptedHub.cut_with_no_length, ScriptedHub.reset_midway]


@pytest.mark.parametrize("route", ["/revision/", "/tree/", "/commits/", FILE])
@pytest.mark.parametrize("fault", [408, 429, 500, 502, 503, 504, ScriptedHub.hang_up, ScriptedHub.reset])
def test_a_passing_fault_is_retried_and_said(scripted, provide, pauses, capsys, route, fault):
    scripted.faults[route] = [fault, fault]
    assert (provide(), pauses) == (GOOD, [1, 2])
    assert capsys.readouterr().out.count("). Retry ") == 2


@pytest.mark.parametrize(
    ("route", "fault"),
    [("/tree/", ScriptedHub.stay_silent), (FILE, ScriptedHub.stay_silent), (FILE, ScriptedHub.stall_midway)],
)
def test_silence_is_timed_out_and_retried(scripted, provide, monkeypatch, capsys, route, fault):
    monkeypatch.setattr(hub, "SILENCE_SECONDS", 0.2)
    scripted.faults[route] = [fault]
    assert provide() == GOOD
    assert "failed (timed out). Retry 1 of" in capsys.readouterr().out


@pytest.mark.parametrize("fault", MIDWAY)
def test_a_broken_download_goes_on_where_it_broke(scripted, provide, fault):
    scripted.faults[FILE] = [fault, fault]
    assert provide() == GOOD
    assert [part for path, part in scripted.requests if FILE in path] == [None, "bytes=1-", "bytes=2-"]


def rate_limited(seconds, status=429):
    return lambda request: request.reply(status, reset_in=seconds)


@pytest.mark.parametrize("route", ["/revision/", "/tree/", "/commits/", FILE])
def test_a_rate_limit_is_waited_out_by_its_header(scripted, provide, pauses, capsys, route):
    scripted.faults[route] = [rate_limited(212), rate_limited(86400), rate_limited(99, status=503)]
    assert (provide(), pauses) == (GOOD, [213, 300, 4])
    assert re.search(r"\(HTTP 429\). Retry 1 of \d+ in 213 s", capsys.readouterr().out)


def test_a_rate_limit_that_stays_names_the_token(scripted, provide):
    scripted.faults["/tree/"] = [rate_limited(5)] * 4
    with pytest.raises(hub.Unreachable, match=r"rate limit .* Set spark_hf_token"):
        provide()


def test_making_a_bundle_waits_out_a_rate_limit_too(scripted, pauses, tmp_path):
    scripted.faults["/tree/"] = [rate_limited(60)]
    (blob,), _ = collect.checkpoint(Source("checkpoint", "me/model", OLD), tmp_path, print)
    assert (blob.read_bytes(), pauses) == (GOOD, [61])


def ignore_the_range(request):
    request.reply(200, GOOD)


@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        ([], ["0-3", "4-7", "8-"]),
        ([ScriptedHub.answer, ScriptedHub.cut], ["0-3", "4-7", "5-8", "9-"]),
        ([ScriptedHub.cut_with_no_length], ["0-3", "1-4", "5-8", "9-"]),
        ([ScriptedHub.answer, ignore_the_range], ["0-3", "4-7"]),
    ],
)
def test_a_file_too_large_for_one_reply_comes_in_ranges(scripted, provide, monkeypatch, faults, ranges):
    scripted.largest_reply, scripted.faults[FILE] = len(GOOD) - 1, list(faults)
    monkeypatch.setattr(download, "LARGEST_WHOLE_FILE", scripted.largest_reply)
    monkeypatch.setattr(download, "RANGE_BYTES", 4)
    assert provide() == GOOD
    assert [part.removeprefix("bytes=") for path, part in scripted.requests if FILE in path] == ranges


def test_progress_starts_the_pauses_afresh(scripted, provide, pauses):
    scripted.faults[FILE] = [ScriptedHub.cut, 503, 503] * 8
    assert (provide(), pauses) == (GOOD, [1, 2, 4] * 8)


@pytest.mark.parametrize(
    ("fault", "message"), [(503, "answered HTTP 503"), (ScriptedHub.cut_ignoring_the_range, "is unreachable")]
)
def test_a_download_that_gets_no_further_ends_and_keeps_its_part(scripted, provide, pauses, tmp_path, fault, message):
    scripted.faults[FILE] = [ScriptedHub.cut] + [fault] * 50
    with pytest.raises(hub.Unreachable, match=message):
        provide()
    assert sum(pauses) == 300
    assert [partial.read_bytes() for partial in tmp_path.rglob(f"*{paths.PARTIAL}")] == [GOOD[:1]]


def test_refused_connections_end_a_first_deploy_within_seconds(provide, pauses, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(hub.Unreachable, match=r"The hub is unreachable .*refused"):
            provide()
    assert pauses == [1, 2, 4]


def test_a_host_that_has_the_checkpoint_does_not_wait_for_the_hub(scripted, pauses, monkeypatch, capsys):
    monkeypatch.setattr(weights, "recorded", lambda *_: Checkpoint("me/model", OLD, "", {}, 0))
    scripted.faults["/revision/"] = [503]
    checkpoint.provide(print, "me/model", "main", None, None)
    assert (capsys.readouterr().out, pauses) == (f"The hub is unreachable: keeping main at {OLD}\n", [])


@pytest.mark.parametrize("route", ["/revision/main", FILE])
@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_is_not_retried(scripted, provide, pauses, route, status):
    scripted.faults[route] = [status]
    with pytest.raises(Problem, match=r"spark_hf_token|spark_model_revision"):
        provide()
    assert pauses == []


def test_a_full_disk_is_not_retried(provide, pauses, monkeypatch):
    def write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(download.Reporting, "write", write)
    with pytest.raises(Problem, match="filled up"):
        provide()
    assert pauses == []
