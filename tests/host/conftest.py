import os
from contextlib import ExitStack

import pytest

from rehearsal import image, scene
from rehearsal.guest import Guest
from tests.support import disks, fleet
from tests.support.box import MUTE, QUICK_TO_START, Box, unique
from tests.support.certificates import Authority
from tests.support.lab import SECRET, SMALL, WATCHED, Lab
from tests.support.vllm import OLDEST

SMALL_GATE = {"spark_gate": "health,answer"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A host is removed after its tests, and with it the only account of why one failed."""
    report = yield
    if report.failed:
        for box in {value for value in (item.funcargs or {}).values() if isinstance(value, Box)}:
            report.sections.append((f"The log of {box.guest.name}", box.recent_log()))
    return report


@pytest.fixture(scope="module", autouse=True)
def base_image():
    if os.geteuid() != 0:
        pytest.skip("disposable hosts need root")
    image.build()


@pytest.fixture(scope="module")
def new_box(tmp_path_factory):
    with ExitStack() as hosts:

        def make(name, layers=(), copy_of=None):
            box = Box(Guest(unique(name), layers), tmp_path_factory.mktemp(name))
            hosts.callback(box.guest.down)
            if copy_of:
                disks.restore(box.guest, copy_of)
            box.boot()
            return box

        yield make


@pytest.fixture(scope="module")
def lan():
    with fleet.switch() as switch:
        yield switch


@pytest.fixture(scope="module")
def installed_disk(new_box):
    return disks.with_runtime(OLDEST, new_box)


@pytest.fixture(scope="module")
def module_box(new_box, installed_disk):
    """Has the runtime and both stand-ins, and nothing deployed."""
    return furnished(new_box("box", [installed_disk]))


def furnished(box):
    box.settings = dict(QUICK_TO_START)
    scene.place_standin(box.guest)
    scene.place_standin(box.guest, MUTE, "--stop-in-think")
    return box


@pytest.fixture(scope="module")
def serving_box(new_box, installed_disk, tmp_path_factory, worker_id):
    """A `module_box` that serves, with a small gate. The run's first is deployed, and the rest boot a copy of it.

    A file that needs other settings overrides this fixture, and returns `module_box.serving(**settings)`.
    """
    folder = tmp_path_factory.getbasetemp()
    deployed_disk = (folder if worker_id == "master" else folder.parent) / "deployed"
    if not deployed_disk.exists():
        box = furnished(new_box("box", [installed_disk])).serving(**SMALL_GATE)
        disks.copy(box.guest, deployed_disk)
        return box
    box = new_box("box", [installed_disk], copy_of=deployed_disk)
    box.settings, box.good = QUICK_TO_START | SMALL_GATE, box.stored_state()["good"][0]
    box.configure()
    box.assert_serves(box.good)
    return box


@pytest.fixture
def box(serving_box):
    """Serves the release `box.good`. After each test, one more deploy must converge on it."""
    yield serving_box
    serving_box.deploy().exits(0)
    serving_box.assert_serves(serving_box.good)


@pytest.fixture(scope="module")
def lab(new_box, installed_disk, tmp_path_factory):
    lab = Lab(new_box("lab", [installed_disk]), Authority(tmp_path_factory.mktemp("authority")))
    lab.settings = SMALL | WATCHED | lab.authority.issue("127.0.0.1", "spark.lab.example")
    lab.settings |= {"spark_bind": "0.0.0.0", "spark_metrics_port": 9840}
    lab.furnish()
    assert SECRET not in lab.deploy().exits(0, "https://127.0.0.1:8443/v1")
    return lab


@pytest.fixture
def person(lab, request):
    """Someone with a key. Whatever the test does, one more deploy must converge with the same engine."""
    engine, added = lab.engine_start(), lab.add(f"{request.node.name[:40]} {os.getpid()}")
    yield added | {"url": lab.from_outside(added["base_url"])}
    lab.deploy().exits(0)
    assert lab.engine_start() == engine
