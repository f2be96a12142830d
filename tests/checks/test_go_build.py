"""Real Go and real bubblewrap, on right answers and wrong ones."""

import socket

import psutil
import pytest

from checks.go import judge, sandbox
from tests.checks.programs import CACHE_GO
from tests.checks.scripted import completion

pytestmark = pytest.mark.slow

LOCK = "\tc.mu.Lock()\n\tdefer c.mu.Unlock()\n"
FAULTS = {
    "evicts the newest": ("order.Back()", "order.Front()", "fails TestEvictionOrder"),
    "Get leaves the order": ("c.order.MoveToFront(found)", "", "fails TestRecencyOnGet:"),
    "overwrite leaves the order": ("c.order.MoveToFront(old)", "", "fails TestOverwrite:"),
    "Delete does nothing": ("c.remove(c.items[key])", "", "fails TestDelete:"),
    "a negative TTL expires": ("ttl > 0", "ttl != 0", "fails TestExpiry:"),
    "evictions are not counted": ("c.evictions++", "", "fails TestCounters:"),
    "second Close": ("c.once.Do(func() { close(c.stop) })", "close(c.stop)", "crashes in TestRepeatedClose"),
    "racy": (LOCK + "\treturn c.hits", "\treturn c.hits", "has a data race"),
    "does not compile": ("c.hits++", "c.hit++", "does not compile: 'cache.go:"),
    "copies its lock": ("(c *Cache[K, V]) Len", "(c Cache[K, V]) Len", "fails go vet"),
    "lacks a method": (") Delete(", ") Remove(", "does not have the API"),
    "exits early": ('"time"\n)', '"time"\n"syscall"\n)\nfunc init() { syscall.Exit(0) }', "fails TestEvictionOrder"),
    "uses C": ("import (", 'import "C"\nimport (', "imports C"),
}


def test_a_right_answer_passes(goroot):
    assert judge.judge([CACHE_GO], goroot).fault is None


@pytest.mark.parametrize(("right", "wrong", "fault"), FAULTS.values(), ids=FAULTS)
def test_a_wrong_answer_fails(goroot, right, wrong, fault):
    assert fault in judge.judge([CACHE_GO.replace(right, wrong)], goroot).fault


def test_an_answer_that_never_returns_is_ended(goroot):
    verdict = judge.judge([CACHE_GO.replace("c.hits++", "for c.hits < 1 {}")], goroot, test_seconds=2)
    assert "never returns" in verdict.fault
    left = [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == ["/tests", "-test.v"]]
    assert not psutil.wait_procs(left, timeout=5)[1]


def test_without_a_sandbox_the_check_is_skipped(check, scripted, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    run = check(scripted(completion(CACHE_GO)), "--only", "go_build")
    assert (run.status, run["go_build"]["status"]) == (1, "skip")
    assert "bwrap (from bubblewrap)" in run["go_build"]["detail"]


def test_an_answer_without_code_fails(check, scripted, goroot):
    run = check(scripted(completion()), "--only", "go_build")
    assert (run.status, run.statuses) == (1, {"go_task": "fail", "go_build": "skip"})
    assert "holds no Go function" in run["go_task"]["detail"]


def shell(script):
    return sandbox.run(["bash", "-c", script], seconds=60, options=[])


def test_the_sandbox_hides_files_keys_and_the_network(goroot, tmp_path, monkeypatch):
    (tmp_path / "keys").write_text("secret")
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    output = shell(f"env; cat {tmp_path}/keys").output
    assert "No such file" in output
    assert "secret" not in output
    assert "Read-only" in shell("touch /new").output
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "refused" in shell(f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}").output


@pytest.mark.parametrize(
    ("script", "limit"),
    [
        ("head -c 100M /dev/zero | (tail; true) | sleep 30", "memory"),
        ("for i in {1..80}; do sleep 30 & done; wait", "processes"),
        ("head -c 2M /dev/zero; sleep 30", "output"),
    ],
)
def test_the_sandbox_has_limits(goroot, monkeypatch, script, limit):
    if limit == "memory":
        monkeypatch.setattr(sandbox, "MEMORY_BYTES", 50 << 20)
    assert shell(script).stopped_for == limit
