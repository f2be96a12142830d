"""The twin is given a whole `gb10` release, and runs the release's own dry run."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE

import pytest

from host.contract import versions
from host.contract.manifest import Checkpoint
from host.contract.memory import GIB
from host.records.weights import dimensions
from host.server import forecast
from rehearsal import twin
from sparkwright import release
from sparkwright.release import demand, serve
from sparkwright.settings import Settings
from tests.support.vllm import OLDEST, runtime_python, write_shape

NODES = [serve.Node(f"192.0.2.{number}", "link", ["roce"]) for number in range(1, 5)]


@dataclass
class Machine:
    """The commands of a C compiler, and of the Python that has a version of vLLM."""

    cc: list
    python: Callable[[str], list]


@dataclass
class Answer:
    status: int
    log: str

    @property
    def forecast(self):
        found = re.search(r"^sparkwright forecast: (.*)", self.log, re.MULTILINE)
        assert self.status == 0 and found and not self.lookups, self.log
        return json.loads(found[1])

    @property
    def lookups(self):
        return re.findall(r"^twin: looked up (.*)", self.log, re.MULTILINE)

    @property
    def refusal(self):
        assert self.status == 1 and "Traceback" not in self.log, self.log
        return "\n".join(re.findall(r"^sparkwright: (.*)", self.log, re.MULTILINE))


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
def machine():
    return Machine(cc=["cc"], python=lambda version: [runtime_python(version)])


@pytest.fixture(scope="package")
def runner_for(machine, tmp_path_factory):
    """A process that has imported the settings' version of vLLM, and believes that it has a GB10."""
    home, runners = tmp_path_factory.mktemp("twin"), {}
    twin.build_driver(home / "driver", machine.cc)
    with ExitStack() as processes:

        def runner(settings):
            version = settings.vllm_version
            kind = (version, *settings.extra_env)  # vLLM reads some variables as it is imported
            if kind not in runners:
                environment = os.environ | serve.environment(settings)
                environment |= {"HOME": str(home), "LD_LIBRARY_PATH": str(home / "driver"), "CUDA_VISIBLE_DEVICES": ""}
                parser = versions.HOMES["make_arg_parser"][-1 if version == OLDEST else 0]
                command = [*machine.python(version), "-I", Path(__file__).with_name("forking.py"), parser]
                process = subprocess.Popen(command, env=environment, stdin=PIPE, stdout=PIPE, text=True)
                runners[kind] = processes.enter_context(process)
            return runners[kind]

        yield runner


@pytest.fixture(scope="package")
def ask(runner_for, tmp_path_factory):
    def dry_run(model, edit=list, drafter=None, size=2, rank=1, **chosen):
        """`size` and `rank` count only with `cluster`."""
        folder = tmp_path_factory.mktemp("release")
        nodes = NODES[:size] if "cluster" in chosen else []
        settings = Settings(model=str(model), draft_model=drafter and str(drafter), **chosen)
        weights, *drafters = (Checkpoint("m", None, str(path), {}, 1) for path in (model, drafter) if path)
        _, manifest, files = release.build(settings, "a", weights, nodes, *drafters, dimensions=dimensions(weights))
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        arguments = manifest.arguments + (list(manifest.nodes.values())[rank].arguments if nodes else [])
        runner = runner_for(settings)
        print(json.dumps([str(folder), edit(arguments)]), file=runner.stdin, flush=True)
        ending = next(line for line in runner.stdout if line.startswith("exit "))
        return Answer(int(ending.split()[1]), (folder / "log").read_text())

    return dry_run
