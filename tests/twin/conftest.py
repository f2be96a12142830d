"""The twin is given a whole `gb10` release, and runs the release's own dry run."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from host.contract.manifest import Checkpoint
from host.contract.memory import GIB
from host.server import forecast
from rehearsal import twin
from sparkwright import KIT, release
from sparkwright.release import demand, serve
from sparkwright.settings import Settings
from tests.support.vllm import runtime_python

NODES = [serve.Node("192.0.2.1", "link", ["roce"])] * 2


@dataclass
class Answer:
    status: int
    log: str

    @property
    def forecast(self):
        found = re.search(r"^sparkwright forecast: (.*)", self.log, re.MULTILINE)
        assert self.status == 0 and found, self.log
        return json.loads(found[1])

    @property
    def refusal(self):
        assert self.status == 1 and "Traceback" not in self.log, self.log
        return "\n".join(re.findall(r"^sparkwright: (.*)", self.log, re.MULTILINE))


def write_shape(name, folder):
    subprocess.run([runtime_python(), "-m", "rehearsal.shapes", name, folder], check=True, cwd=KIT)
    return folder


def memory_refusal(answer, **settings):
    """What the memory gate says on an idle Spark."""
    expected = forecast.read(answer.log)
    wanted = replace(demand.of(Settings(**settings), expected.weight_bytes), cache_bytes=expected.cache_bytes)
    return wanted.refusal(121 * GIB, 115 * GIB)


@pytest.fixture(scope="package")
def qwen(tmp_path_factory):
    return write_shape("qwen3.8", tmp_path_factory.mktemp("qwen3.8"))


@pytest.fixture
def model_with(qwen, tmp_path):
    def write(config):
        folder = shutil.copytree(qwen, tmp_path / "model")
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    return write


@pytest.fixture(scope="package")
def ask(tmp_path_factory):
    home = tmp_path_factory.mktemp("twin")
    twin.build_driver(home / "driver")
    environment = os.environ | serve.environment(Settings())
    environment |= {"HOME": str(home), "LD_LIBRARY_PATH": str(home / "driver"), "CUDA_VISIBLE_DEVICES": ""}
    command = [runtime_python(), "-I", Path(__file__).with_name("forking.py")]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runner:

        def dry_run(model, edit=list, **settings):
            folder = tmp_path_factory.mktemp("release")
            nodes = NODES if "cluster" in settings else []
            _, manifest, files = release.build(
                Settings(model=str(model), **settings), "a", Checkpoint("m", None, str(model), {}, 1), nodes
            )
            for name, text in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)
            arguments = manifest.arguments + (manifest.nodes["worker"].arguments if nodes else [])
            print(json.dumps([str(folder), edit(arguments)]), file=runner.stdin, flush=True)
            ending = next(line for line in runner.stdout if line.startswith("exit "))
            return Answer(int(ending.split()[1]), (folder / "log").read_text())

        yield dry_run
