import json
import sys
from dataclasses import dataclass

import pytest

from sparkwright import cli
from tests.checks.conftest import _scripted, no_key_from_outside, scripted  # noqa: F401


@dataclass
class Result:
    status: int
    out: str
    err: str
    report: dict | None


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder, and without gevent's patches."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "NOT_CONNECTING", tuple(cli.COMMANDS))

    def run(name, *flags):
        report = tmp_path / "report.json"
        report.unlink(missing_ok=True)
        monkeypatch.setattr(sys, "argv", ["sparkwright", name, "--json", str(report), *map(str, flags)])
        try:
            status = cli.main()
        except SystemExit as stop:
            status = stop.code
        return Result(status, *capsys.readouterr(), json.loads(report.read_text()) if report.exists() else None)

    return run
