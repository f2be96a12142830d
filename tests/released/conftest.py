import shutil

import pytest

from tests.released.stored import FIXTURES, stored, with_paths_on


@pytest.fixture
def host(tmp_path, monkeypatch):
    root = shutil.copytree(FIXTURES / "host", tmp_path / "host")
    return with_paths_on(root, monkeypatch, stored("printed/status.json")["spark1"])
