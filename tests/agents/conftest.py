import subprocess

import pytest

from sparkwright import KIT
from tests.agents.script import CONTEXT
from tests.support.vllm import runtime_python, serve


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    model = tmp_path_factory.mktemp("model")
    subprocess.run([runtime_python(), "-m", "tests.agents.standin", model], check=True, cwd=KIT)
    with serve(model, "--dtype", "float32", settings={"max_model_len": CONTEXT}) as running:
        yield running
