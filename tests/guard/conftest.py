"""A start costs most of a minute, so most tests share one server with drafts and every repair on."""

import pytest

from tests.guard.clients import make_moody_standin
from tests.guard.script import DRAFTS, SETTINGS
from tests.support.vllm import serve

# Two full contexts, so that a crowd of requests makes the engine preempt some.
SMALL_CACHE = ("--num-gpu-blocks-override", "64")


@pytest.fixture(scope="package")
def moody(tmp_path_factory):
    return make_moody_standin(tmp_path_factory.mktemp("moody"))


@pytest.fixture(scope="package")
def server(moody):
    with serve(moody, *SMALL_CACHE, settings=SETTINGS | DRAFTS) as running:
        yield running
