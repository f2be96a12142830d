import pytest

from .model.box import Box
from .witness import Witness


@pytest.fixture
def box(monkeypatch):
    box = Box(monkeypatch.setattr, Witness)
    yield box
    box.clock.clear()
