import json
import os
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from checks.cli import main
from checks.go import judge
from tests.checks.scripted import scripted_server
from tests.support.programs import from_conda_forge


@dataclass
class Run:
    status: int
    out: str
    err: str
    report: dict | None

    def __getitem__(self, name):
        return next(check for check in self.report["checks"] if check["name"] == name)

    @property
    def statuses(self):
        return {check["name"]: check["status"] for check in self.report["checks"]}


@pytest.fixture(autouse=True)
def no_key_from_outside(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def check(tmp_path, capsys):
    """Runs the command line on a URL."""

    def run(url, *flags):
        path = tmp_path / "report.json"
        path.unlink(missing_ok=True)
        status = main(["--url", url, "--json", str(path), *map(str, flags)])
        return Run(status, *capsys.readouterr(), json.loads(path.read_text()) if path.exists() else None)

    return run


@pytest.fixture(scope="session")
def _scripted():
    with scripted_server() as server:
        yield server


@pytest.fixture
def scripted(_scripted):
    """Sets how the scripted server answers POSTs, and GETs of the given paths; returns its URL."""

    def script(answer, **pages):
        _scripted.answer, _scripted.pages = answer, pages
        return _scripted.url

    return script


@pytest.fixture(scope="session")
def _go_path():
    folders = [from_conda_forge("go-1.22", "go-nocgo=1.22")]
    if not shutil.which("bwrap") or "--size" not in subprocess.getoutput("bwrap --help"):
        folders.append(from_conda_forge("bubblewrap", "bubblewrap"))
    return os.pathsep.join(map(str, folders))


@pytest.fixture
def goroot(_go_path, monkeypatch):
    """Puts the oldest Go that the task allows, and bubblewrap, on the PATH."""
    monkeypatch.setenv("PATH", _go_path, prepend=os.pathsep)
    return judge.toolchain()
