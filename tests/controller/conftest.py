import pytest

from sparkwright import inventory
from tests.support.hub import scripted  # noqa: F401

HOSTS = "sparks:\n  hosts:\n    one:\n      ansible_host: 192.0.2.10\n"


@pytest.fixture
def load(tmp_path):
    def write_and_load(files, **overrides):
        for name, content in ({"hosts.yml": HOSTS} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return inventory.load(tmp_path, overrides)

    return write_and_load
