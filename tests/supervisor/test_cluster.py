"""Calls between nodes, over real sockets on loopback addresses, and a worker's copy of its head's checkpoint."""

import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from host.box.updating import phases
from host.contract import paths
from host.contract.errors import Problem
from host.contract.replies import Link
from host.contract.updates import Update
from host.installer import checkpoint, download
from host.records import cluster, store, weights
from host.server import start, workers
from host.supervisor import node
from host.system import node_calls
from sparkwright.ports import free_port

HEAD, *WORKERS = (f"127.0.0.{number}" for number in range(11, 15))
RELEASE = SimpleNamespace(id="r", workers=WORKERS, server=None)
COMMIT, FILES = "c" * 40, {"config.json": b"{}", "model.safetensors": bytes(range(256)) * 9000}


@pytest.fixture(autouse=True)
def lab(monkeypatch, tmp_path):
    """This process is the head. Only root may use the true ports."""
    monkeypatch.setattr(paths, "LINK_PORT", free_port())
    monkeypatch.setattr(node_calls, "CALLERS_PORTS", range(20000, 20200))
    monkeypatch.setattr(paths, "LINK", tmp_path / "link.json")
    monkeypatch.setattr(paths, "CHECKPOINT_RECORDS", tmp_path / "records")
    monkeypatch.setattr(store, "flush", lambda _: None)
    cluster.keep(Link(HEAD, WORKERS))


@contextmanager
def answering(by_address, callers=(HEAD,)):
    with ExitStack() as servers:
        for address, answers in by_address.items():
            server = servers.enter_context(node_calls.listen(Link(address, list(callers)), answers))
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            servers.callback(server.shutdown)
        yield


def test_workers_are_called_at_once_and_one_that_is_down_is_named():
    together = threading.Barrier(2, timeout=30)
    worker = SimpleNamespace(can_serve=lambda release_id: together.wait() >= 0)
    with answering(dict.fromkeys(WORKERS[:2], worker)):
        assert workers.tell(RELEASE, lambda each: each.can_serve(release_id="r")) == dict.fromkeys(WORKERS[:2], True)
        with pytest.raises(Problem, match=f"The node {WORKERS[2]} does not answer"):
            workers.ask(RELEASE, lambda each: each.can_serve(release_id="r"))


def test_more_calls_than_ports_find_one_free():
    with answering({WORKERS[0]: SimpleNamespace(can_serve=lambda release_id: True)}):
        worker = node_calls.caller(cluster.link(), WORKERS[0])
        assert all(worker.can_serve(release_id="r") for _ in range(2 * len(node_calls.CALLERS_PORTS)))


def test_a_host_outside_the_cluster_gets_no_answer():
    with answering({WORKERS[0]: SimpleNamespace(leave=pytest.fail)}), pytest.raises(node_calls.Silent):
        node_calls.caller(Link("127.0.0.99"), WORKERS[0]).leave()


def test_if_one_worker_cannot_start_the_others_stop_again(monkeypatch):
    monkeypatch.setattr(start.state, "load", lambda _: SimpleNamespace(pending=None))
    started, stopped = [], []

    def worker(address):
        def join(**_):
            if address == WORKERS[0]:
                raise Problem("it has no memory", "crash")
            started.append(address)

        return SimpleNamespace(join=join, leave=lambda: stopped.append(address))

    with answering({each: worker(each) for each in WORKERS}), pytest.raises(Problem) as refusal:
        start._start_workers(RELEASE, "start")
    assert (str(refusal.value), refusal.value.kind) == (f"On the node {WORKERS[0]}: it has no memory", "crash")
    assert (sorted(started), sorted(stopped)) == (WORKERS[1:], WORKERS)


@pytest.mark.parametrize("failure", ["", "apt broke"])
def test_no_worker_installs_an_update_until_all_are_ready(monkeypatch, failure):
    monkeypatch.setattr(phases.servers, "on_this_box", list)
    monkeypatch.setattr(phases.systemd, "systemctl", lambda *_: None)
    monkeypatch.setattr(phases, "say", print)
    installing = []

    def worker(address):
        update = Update("me", "", [], phase="ready", failure=failure if address == WORKERS[-1] else "")
        return SimpleNamespace(latest_update=lambda: update, go_on_updating=lambda: installing.append(address))

    with answering({each: worker(each) for each in WORKERS}), ExitStack() as expected:
        if failure:
            expected.enter_context(pytest.raises(Problem, match=f"On the worker {WORKERS[-1]}: apt broke"))
        phases.stopping(Update("me", "", [], node="head"))
    assert installing == ([] if failure else WORKERS)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """A worker's checkpoint job. The head has its files, and its record of them, apart."""
    folder = tmp_path / "head/snapshots" / COMMIT
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (blob := tmp_path / "head" / f"blob-{len(content)}").write_bytes(content)
        (folder / name).symlink_to(blob)
    held = weights.describe("me/model", COMMIT, folder, {name: weights.sha256(folder / name) for name in FILES})
    on_the_head = SimpleNamespace(recorded=lambda model, _: held.checkpoint if model == "me/model" else None)
    monkeypatch.setattr(node, "weights", on_the_head)
    monkeypatch.setattr(paths, "CHECKPOINTS", tmp_path / "worker")
    monkeypatch.setattr(download, "ROOT", tmp_path)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    cluster.keep(Link(WORKERS[0], [HEAD]))

    def run(model="me/model"):
        with answering({HEAD: node}, callers=WORKERS):
            checkpoint.provide(run.said.append, model, "main", None, None, HEAD)
        return weights.recorded(model, "main")

    run.said, run.held = [], held.checkpoint
    return run


def test_a_worker_gets_the_heads_commit_and_resumes_a_copy(copy):
    blobs, content = download.blobs_folder(paths.CHECKPOINTS, "me/model"), FILES["model.safetensors"]
    blobs.mkdir(parents=True)
    (blobs / f"blob-{len(content)}{paths.PARTIAL}").write_bytes(content[:1_000_001])
    copied = copy()
    assert (copied.commit, copied.files) == (COMMIT, copy.held.files)
    assert copy.said[1:] == ["Downloading config.json from the head", "Resuming model.safetensors at 1 MB"]


def test_a_file_that_was_damaged_on_the_head_is_not_kept(copy, tmp_path):
    (tmp_path / "head/blob-2").write_bytes(b"[]")
    with pytest.raises(Problem, match=r"config\.json from the head does not match its hash"):
        copy()


def test_the_head_gives_only_the_files_of_what_it_has_downloaded(copy):
    with pytest.raises(Problem, match="me/other has not been downloaded"):
        copy("me/other")
    with pytest.raises(Problem, match="is no file of"):
        node.open_file("me/model", "main", "../../../link.json", 0)
