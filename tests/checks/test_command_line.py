import json
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

from checks import runner
from sparkwright import KIT
from tests.checks.scripted import completion, scripted_server
from tests.support.vllm import free_port

KEY = "sk-0123456789abcdef"


def echo_key(request):
    return 401, f"bad key: {request.headers['Authorization']}"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--url", "127.0.0.1:8000"], "such as http://"),
        (["--url", "http://127.0.0.1:99999"], "such as http://"),
        (["--url", f"http://me:{KEY}@127.0.0.1"], "take the credentials out"),
        (["--only", "helth"], "no check is named 'helth'; use health,"),
        (["--only", ","], "no check is named"),
        (["--timeout", "nan"], "not a number of seconds"),
        (["--timeout", "0"], "not a number of seconds"),
        (["--jobs", "0"], "not a whole number"),
        (["--api-key-file", "missing"], "cannot read missing"),
        (["--api-key-file", "comments"], "holds no key"),
        (["--api-key-file", "utf16"], "save it as UTF-8"),
        (["--api-key-file", "spaces"], "with no spaces"),
        (["--api-key-file", "/dev/zero"], "over 1 MiB"),
        (["--json", "missing/report.json"], "cannot write in"),
        (["--junit", "."], "not a plain file"),
        (["--junit", "report.json"], "the same file"),
        (["--save-dir", "comments"], "cannot make the folder"),
        (["--baseline", "comments"], "not a report of these checks"),
        (["--baseline", "newer"], "has format 2"),
        (["--warm-up-only", "--only", "health"], "runs no check"),
    ],
)
def test_wrong_use_sends_nothing(check, scripted, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "comments").write_text("# none yet\n\n")
    (tmp_path / "utf16").write_text(KEY, "utf-16")
    (tmp_path / "spaces").write_text(f"Bearer {KEY}")
    (tmp_path / "newer").write_text('{"format": 2}')
    sent = []
    run = check(scripted(sent.append), *flags)
    assert (run.status, run.out, run.report, sent) == (2, "", None, [])
    assert message in run.err
    assert KEY not in run.err


@pytest.mark.parametrize("text", [KEY, f"\ufeff# keys\r\n\r\n  {KEY} \r\nsecond\r\n", f"{KEY}  # laptop\n"])
def test_the_first_key_in_the_file_is_sent(check, scripted, tmp_path, monkeypatch, text):
    (tmp_path / "keys").write_text(text)
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    seen = []
    url = scripted(lambda request: seen.append(request.headers["Authorization"]) or (500, ""))
    check(url, "--only", "go_task", "--api-key-file", tmp_path / "keys")
    assert seen == [f"Bearer {KEY}"]


def test_the_key_is_in_no_output_even_if_the_server_repeats_it(check, scripted, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    run = check(scripted(echo_key), "--only", "go_task", "--save-dir", tmp_path, "--junit", tmp_path / "junit.xml")
    [exchange] = json.loads((tmp_path / "go_task.json").read_text())["exchanges"][1:]
    assert (exchange["response"], exchange["request"]["max_tokens"]) == ("bad key: Bearer [key]", 26000)
    assert run["go_task"]["saved"] in run.out
    assert KEY not in "".join([run.out, run.err, *(path.read_text() for path in tmp_path.iterdir())])


def test_loopback_bypasses_the_proxy(check, scripted, monkeypatch):
    with scripted_server() as proxy:
        proxy.answer, proxy.pages = (502, "proxy"), {}
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "")
        monkeypatch.setenv("http_proxy", proxy.url)
        url = scripted((500, "direct"))
        for address in (url, url.replace("127.0.0.1", "localhost")):
            assert "'direct'" in check(address, "--only", "go_task")["go_task"]["detail"]


@pytest.mark.parametrize("flags", [["--warm-up", "--only", "health"], ["--warm-up-only"]])
def test_a_failed_warm_up_fails_the_run(check, scripted, flags):
    run = check(scripted((500, "out of memory")), *flags)
    assert (run.status, run.report["passed"], run.report["warm_up"]["status"]) == (1, False, "fail")
    assert all("out of memory" in result["detail"] for result in [run.report["warm_up"], *run.report["checks"]])


def test_junit_holds_server_text_as_text(check, scripted, tmp_path):
    check(scripted((500, "</failure>\x00&")), "--only", "go_build", "--junit", tmp_path / "junit.xml")
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [case.get("name") for case in suite] == ["go_task", "go_build"]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2")
    assert "</failure>" in suite.find("*/failure").get("message")


def test_checks_overlap_and_show_progress(check, scripted, monkeypatch):
    monkeypatch.setattr(runner, "PROGRESS_SECONDS", 0.01)
    all_there = threading.Barrier(8, action=lambda: threading.Event().wait(0.2), timeout=20)

    def once_all_are_there(request):
        all_there.wait()
        return completion(None, "length")

    run = check(scripted(once_all_are_there), "--only", "go_task,efforts")
    assert "went to reasoning" in run["go_task"]["detail"]
    assert "still running: go_task (waiting for up to 26,000 tokens), efforts" in run.err


def test_it_runs_as_a_module():
    command = [sys.executable, "-m", "checks", "--url", f"http://127.0.0.1:{free_port()}", "--only", "health"]
    done = subprocess.run(command, cwd=KIT, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.endswith("FAILED: 0 passed, 1 failed, 0 skipped\n")


def test_the_names_load_without_requests():
    subprocess.run([sys.executable, "-S", "-c", "from checks import NAMES"], cwd=KIT, check=True)
