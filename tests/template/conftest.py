from collections import namedtuple
from contextlib import ExitStack
from functools import cache

import pytest

from sparkwright.cli import main
from sparkwright.template.source import export
from tests.template.runtimes import RUNTIMES


@pytest.fixture(scope="package")
def engine():
    """engine(runtime, **options of export) is that runtime's render function, started once."""
    with ExitStack() as stack:
        yield cache(lambda runtime, **options: stack.enter_context(RUNTIMES[runtime](export(**options))))


Outcome = namedtuple("Outcome", "status out err")


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `sparkwright template ...`."""

    def run(*words):
        monkeypatch.setattr("sys.argv", ["sparkwright", "template", *map(str, words)])
        return Outcome(main(), *capsys.readouterr())

    return run
