"""A start costs most of a minute, so most tests share one server with every repair on."""

import pytest

from tests.guard.clients import make_moody_standin
from tests.guard.script import SETTINGS
from tests.support.vllm import serve


@pytest.fixture(scope="package")
def moody(tmp_path_factory):
    return make_moody_standin(tmp_path_factory.mktemp("moody"))


@pytest.fixture(scope="package")
def server(moody):
    with serve(moody, settings=SETTINGS) as running:
        yield running
