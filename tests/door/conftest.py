import resource
import shutil

import pytest
import yaml

from sparkwright import inventory
from tests.door import haproxy as debians
from tests.door.scripted import Scripted


@pytest.fixture(scope="package", params=debians.SUITES)
def root(request, tmp_path_factory):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))  # for the crowds
    folder = debians.unpack(request.param, tmp_path_factory.mktemp("haproxy"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def engine():
    scripted = Scripted()
    scripted.start()
    yield scripted
    scripted.stop()


@pytest.fixture
def haproxy(root, engine):
    program = debians.HAProxy(root, engine.port)
    yield program
    program.end()
    print(program.log.read_text()[-3000:])


@pytest.fixture
def targets(tmp_path):
    def load(**groups):
        (tmp_path / "hosts.yml").write_text(yaml.safe_dump({name: {"hosts": hosts} for name, hosts in groups.items()}))
        return {target.name: target for target in inventory.load(tmp_path)}

    return load
