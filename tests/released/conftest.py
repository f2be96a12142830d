import shutil
from pathlib import Path

import pytest

from host.contract import paths
from host.system import machine
from tests.released.stored import FIXTURES, stored


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Moves today's paths onto a copy of the host's files. So a path that has changed finds nothing."""
    root = shutil.copytree(FIXTURES / "host", tmp_path / "host")
    for name, path in list(vars(paths).items()):
        if isinstance(path, Path):
            monkeypatch.setattr(paths, name, root / path.relative_to("/"))
    monkeypatch.setattr(machine, "boot_id", lambda: "a later boot")
    monkeypatch.setattr(machine, "fingerprint", lambda: stored("printed/status.json")["spark1"]["verdict"]["machine"])
    return root
