import hashlib
import os
import platform
import shutil
from contextlib import ExitStack

import pytest

from host.contract import paths
from rehearsal import downloads, image, scene
from rehearsal.cache import CACHE, exclusively
from rehearsal.guest import Guest
from roles.base import packages
from sparkwright.release import locks
from tests.support import fleet
from tests.support.box import MUTE, Box, unique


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

        def make(name, layers=()):
            box = Box(Guest(unique(name), layers), tmp_path_factory.mktemp(name))
            hosts.callback(box.guest.down)
            box.boot()
            return box

        yield make


@pytest.fixture(scope="module")
def lan():
    with fleet.switch() as switch:
        yield switch


@pytest.fixture(scope="module")
def installed_disk(new_box):
    """A disk with the packages and the runtime on it, so that tests of later steps need not install them again."""
    inputs = [locks.SHIPPED / "tools.txt", locks.SHIPPED / locks.name("0.27.1", platform.machine())]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs) + f"{image.BASE}{packages.ALL}".encode())
    disk = CACHE / f"installed-{digest.hexdigest()[:12]}"
    with exclusively("installed"):
        if not disk.exists():
            for outdated in CACHE.glob("installed-*"):
                shutil.rmtree(outdated)
            box = new_box("installing")
            scene.place_standin(box.guest)
            box.deploy(spark_extra_args="--stop-here").exits(1, "vLLM rejects the command line")
            box.sh(f"systemctl stop {paths.SENTINEL_UNIT}; rm {paths.STATE_COPY} {paths.WHEEL_SOURCE}")
            box.sh(f"rm -r {paths.STATE} {paths.RELEASES} {paths.CHECKPOINT_RECORDS} {paths.KEYS} {scene.MODEL}")
            box.sh(f"rm -r /var/log/journal/* {paths.OWNER_KEY} {paths.CHECKS_KEY}")
            box.guest.kill()
            downloads.keep(box.guest)
            box.guest.disk.rename(disk)
    return disk


@pytest.fixture(scope="module")
def module_box(new_box, installed_disk):
    box = new_box("box", [installed_disk])
    box.settings = {"spark_max_model_len": 4096, "spark_speculative_tokens": 0}  # each shortens a start
    scene.place_standin(box.guest)
    scene.place_standin(box.guest, MUTE, "--stop-in-think")
    return box


@pytest.fixture
def box(module_box):
    """Serves the rehearsal's release, `box.good`. After each test, one more deploy must converge on it."""
    if not hasattr(module_box, "good"):
        module_box.deploy().exits(0)
        module_box.good = module_box.status()["release"]
    yield module_box
    module_box.deploy().exits(0)
    module_box.assert_serves(module_box.good)
