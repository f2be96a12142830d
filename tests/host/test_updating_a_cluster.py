"""A cluster's two nodes take an update as one."""

import pytest

import checks
from rehearsal import scene
from tests.support.apt_repository import Repository
from tests.support.box import QUICK_TO_START, until
from tests.support.fleet import Fleet

pytestmark = pytest.mark.faults
# The worker calls `disable` before it records a passed gate, so its verdict comes seconds after the head's.
SLOW_SYSTEMCTL = b"""#!/bin/sh
if [ "$1" = disable ]; then sleep 4; fi
exec /usr/bin/systemctl "$@"
"""


def test_the_head_takes_both_nodes_through_it_with_no_controller(new_box, installed_disk, lan, tmp_path):
    head, worker = nodes = [new_box(name, [installed_disk]) for name in ("head", "worker")]
    repositories = [Repository(box) for box in nodes]
    for box, repository in zip(nodes, repositories, strict=True):
        scene.place_standin(box.guest)
        lan.plug(box)
        repository.publish("lab-tool", "1")
        repository.install("lab-tool")
        repository.publish("lab-tool", "2", postinst="touch /run/reboot-required" if box is worker else None)
    skipped = [name for name in checks.NAMES if name != "health"]
    settings = QUICK_TO_START | {"spark_cluster": "pair", "spark_gate": "health", "spark_skip_checks": skipped}
    pair = Fleet(tmp_path / "inventory", nodes, **settings)
    pair.deploy().exits(0)
    release = head.status()["release"]
    worker.sh("install /dev/stdin /usr/local/bin/systemctl", SLOW_SYSTEMCTL)

    pair.sparkwright("update", "--limit", head.guest.name).says("for a baseline").process.kill()
    until(lambda: not head.status()["updating"], every=2)
    assert [repository.version("lab-tool") for repository in repositories] == ["2", "2"]
    head.assert_serves(release)
    told = [f"{head.guest.name}: Updated 1 package.", f"{worker.guest.name}: Updated 1 package, and rebooted."]
    pair.sparkwright("update").exits(0, "Following the update", *told)
    assert worker.status()["verified"]
