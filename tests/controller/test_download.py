"""Shipped hashes against the real hub, and a scripted hub for refusals that the real one cannot be asked for."""

import errno
import hashlib
import json
import re
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import Checkpoint
from host.installer import checkpoint, download, hub
from host.records import weights
from sparkwright.bundle import collect
from sparkwright.release.sources import Source

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GONE, OLD, NEW = "0" * 40, "1" * 40, "2" * 40
GOOD = b"the weights"
PIN = {"model.safetensors": {"size": len(GOOD), "sha256": hashlib.sha256(GOOD).hexdigest()}}


def fetch(cache, model, revision, pinned=None):
    with hub.explained(model, revision):
        commit, files = hub.resolve(model, revision, pinned)
        return download.snapshot(print, cache, model, commit, files)


@pytest.mark.slow
def test_a_vanished_pin_is_replaced_by_a_revision_with_the_same_files(tmp_path):
    commit, files = hub.resolve(SMOL, "main", None)
    config = next(file for file in files if file.name == "config.json")
    _, hashes = download.snapshot(print, tmp_path / "first", SMOL, commit, [config])
    pin = {"size": config.size, "sha256": hashes["config.json"]}

    folder, _ = fetch(tmp_path, SMOL, GONE, {"config.json": pin})
    assert folder.name == commit and json.loads((folder / "config.json").read_text())["model_type"] == "llama"
    with pytest.raises(Problem, match="does not match its hash"):
        fetch(tmp_path / "other", SMOL, GONE, {"config.json": pin | {"sha256": "f" * 64}})
    with pytest.raises(Problem, match=r"no revision of .* with the files"):
        fetch(tmp_path, SMOL, GONE, {"config.json": pin | {"size": 1}})


def test_a_users_own_cache_is_reused_only_if_it_is_right(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "ROOT", tmp_path)
    digest = PIN["model.safetensors"]["sha256"]
    for user, content in (("adam", GOOD[::-1]), ("eve", GOOD)):
        theirs = download.blobs_folder(tmp_path / "home" / user / ".cache/huggingface/hub", "me/model")
        theirs.mkdir(parents=True)
        (theirs / digest).write_bytes(content)
    said, file = [], hub.HubFile("model.safetensors", len(GOOD), digest, digest)
    folder, _ = download.snapshot(said.append, tmp_path / "ours", "me/model", OLD, [file])
    assert said == [f"Copying model.safetensors from {theirs.parent}"]
    (theirs / digest).write_bytes(b"changed later")
    assert (folder / file.name).read_bytes() == GOOD


class ScriptedHub(BaseHTTPRequestHandler):
    """`main` has other weights than an older commit. The model `me/gated` wants the token `open-sesame`."""

    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Range"]))
        faults = next((faults for route, faults in self.server.faults.items() if route in self.path), [])
        if not faults:
            self.answer()
        elif isinstance(fault := faults.pop(0), int):
            self.reply(fault)
        else:
            fault(self)

    def answer(self):
        content = GOOD if OLD in self.path else b"new weights"
        digest = hashlib.sha256(content).hexdigest()
        is_shut = "/gated/" in self.path and self.headers["Authorization"] != "Bearer open-sesame"
        start, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        part = content[int(start) : int(last) + 1 if last else None]
        if "/absent" in self.path:
            self.reply(401, error="RepoNotFound")
        elif GONE in self.path or f"/mirrored/tree/{NEW}" in self.path:
            self.reply(404, error="RevisionNotFound")
        elif "/revision/" in self.path:
            self.reply(200, {"id": "me/model", "sha": OLD if OLD in self.path else NEW})
        elif "/commits/" in self.path:
            details = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "title": "", "message": ""}
            self.reply(200, [{"id": commit, **details} for commit in (NEW, OLD)])
        elif "/tree/" in self.path:
            lfs = {"oid": "*" * 64 if is_shut else digest, "size": len(content), "pointerSize": 1}
            self.reply(
                200, [{"type": "file", "oid": OLD, "size": len(content), "path": "model.safetensors", "lfs": lfs}]
            )
        elif is_shut or "/listed-but-gated/" in self.path:
            self.reply(401, error="GatedRepo")
        elif len(part) > self.server.largest_reply:
            self.reply(400)
        elif "Range" in self.headers:
            self.reply(206, part)
        else:
            self.reply(200, content.upper() if "/corrupt/" in self.path else content)

    def reply(self, status, body=b"", error="", reset_in=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("X-Error-Code", error)
        if reset_in:
            self.send_header("RateLimit", f'"api";r=0;t={reset_in}')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

    def hang_up(self):
        pass

    def stay_silent(self):
        self.rfile.read()  # until the client gives up

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()

    def cut(self, state_length=True):
        """Sends one more byte of the file."""
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        self.send_response(206 if "Range" in self.headers else 200)
        if state_length:
            self.send_header("Content-Length", str(len(GOOD) - start))
        self.end_headers()
        self.wfile.write(GOOD[start : start + 1])

    def cut_with_no_length(self):
        self.cut(state_length=False)

    def reset_midway(self):
        self.cut()
        self.reset()

    def stall_midway(self):
        self.cut()
        self.stay_silent()

    def cut_ignoring_the_range(self):
        del self.headers["Range"]
        self.cut()


@pytest.fixture
def scripted(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHub) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        server.faults, server.requests = {}, []  # faults: for a part of a path, how its next requests end
        server.largest_reply = 100
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "revision", "message"),
    [
        ("me/gated", "main", "is gated. Accept its terms"),
        ("me/listed-but-gated", "main", "is gated. Accept its terms"),
        ("me/absent", "main", "The hub has no me/absent"),
        ("me/model", GONE, "has no revision"),
        ("me/corrupt", "main", "does not match its hash"),
    ],
)
def test_each_refusal_has_its_own_message(scripted, tmp_path, model, revision, message):
    with pytest.raises(Problem, match=message):
        fetch(tmp_path, model, revision)
    assert not list(tmp_path.glob("*/snapshots/*/*"))


def test_the_token_opens_a_gated_model(scripted, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "open-sesame")
    assert fetch(tmp_path, "me/gated", OLD)[1] == {"model.safetensors": PIN["model.safetensors"]["sha256"]}


def test_a_mirror_that_lists_only_branches_will_do(scripted, tmp_path):
    assert fetch(tmp_path, "me/mirrored", "main")[0].name == NEW


def test_history_is_searched_when_main_has_other_files(scripted, tmp_path):
    folder, _ = fetch(tmp_path, "me/model", GONE, PIN)
    assert (folder.name, (folder / "model.safetensors").read_bytes()) == (OLD, GOOD)


def test_a_damaged_partial_file_is_downloaded_afresh(scripted, tmp_path):
    blobs = tmp_path / "models--me--model/blobs"
    blobs.mkdir(parents=True)
    (blobs / (PIN["model.safetensors"]["sha256"] + paths.PARTIAL)).write_bytes(b"\0\0\0")
    assert (fetch(tmp_path, "me/model", OLD)[0] / "model.safetensors").read_bytes() == GOOD


def test_progress_gives_bytes_rate_and_time_left(scripted, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(download, "REPORT_SECONDS", 0)
    fetch(tmp_path, "me/model", OLD)
    assert "model.safetensors: 0 of 0 MB, 0.0 MB/s, 0 s left" in capsys.readouterr().out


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
