"""Prints the first table of docs/development/measurements.md. Needs root, 25 GiB of disk and an idle machine."""

import argparse
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rehearsal import image, scene
from rehearsal.guest import Guest
from tests.support import disks
from tests.support.box import RESTARTING, Box, unique
from tests.support.fleet import Fleet
from tests.support.vllm import OLDEST

from . import hub, idle, install, upgrade

USUAL_MEGABYTES = 100


class Row(NamedTuple):
    work: str
    ours: float
    against: str
    theirs: float
    most: float = math.inf  # a target below 1 is worded as so many times faster
    unit: str = "s"

    @property
    def met(self) -> bool:
        return self.ours / self.theirs <= self.most

    def __str__(self) -> str:
        ratio = self.ours / self.theirs
        result, target = f"{ratio:.2f}x", f"at most {self.most:g}x"
        if self.most == math.inf:
            target = "none"
        elif self.most < 1:
            result, target = f"{1 / ratio:.2f}x faster", f"at least {1 / self.most:g}x"
        cells = [f"{self.work}: {self.ours:.1f} {self.unit}", f"{self.against}: {self.theirs:.1f} {self.unit}"]
        return f"| {' | '.join([*cells, result, target])} | {'met' if self.met else 'MISSED'} |"


@contextmanager
def new_box(name: str, folder: Path, layers: Sequence[Path] = ()) -> Iterator[Any]:
    box = Box(Guest(unique(name), layers), folder / name)
    try:
        box.boot()
        yield box
    finally:
        box.guest.down()


def downtimes(box: Any, upgrades: list[float], times: int) -> Iterator[Row]:
    ours, theirs = (statistics.median(measure(box, times)) for measure in (upgrade.going_back, upgrade.by_hand))
    yield Row("Downtime for a release that has passed before", ours, "By hand", theirs, 1.15)
    yield Row("For a new one, with its warm-up and the check health", statistics.median(upgrades), "By hand", theirs)


def downtime_alone(folder: Path, held: ExitStack, times: int) -> Iterator[Row]:
    """On a disk that has the runtime already."""
    installed = disks.with_runtime(OLDEST, lambda name: held.enter_context(new_box(name, folder)))
    box = held.enter_context(new_box("downtime", folder, [installed]))
    scene.place_standin(box.guest)
    box.settings = {"spark_bind": "0.0.0.0", "spark_gate": "health"}
    box.deploy().exits(0)
    upgraded = upgrade.Client(box).downtime(lambda: box.deploy(**RESTARTING).exits(0))
    yield from downtimes(box, [upgraded], times)


def rows(folder: Path, held: ExitStack) -> Iterator[Row]:
    with new_box("parts", folder) as box:
        system, pip, installing = install.parts(box)
        standin = shutil.copytree(box.guest.disk / scene.MODEL.lstrip("/"), folder / "stand-in")
    yield Row("Runtime install, cold cache, with bytecode", installing, "pip", pip, 1 / 2)

    box = held.enter_context(new_box("bare", folder))
    on_guest = ["nsenter", "--net", "--target", str(box.guest.pid)]
    held.callback(held.enter_context(subprocess.Popen([*on_guest, sys.executable, hub.__file__, standin])).terminate)
    box.settings = {"spark_hf_endpoint": f"http://127.0.0.1:{hub.PORT}", "spark_model_revision": hub.COMMIT}
    box.settings |= {"spark_model": f"any/{USUAL_MEGABYTES}-{installing:.0f}", "spark_bind": "0.0.0.0"}
    whole, engine_and_checks = install.bare_to_verified(box)
    yield Row("Bare host to verified", whole, "Its parts", system + installing + engine_and_checks, 1.2)

    client, peaks = upgrade.Client(box), []

    def upgrade_to(megabytes: int) -> float:
        box.settings |= {"spark_model": f"any/{megabytes}-0", "spark_gate": "health"}
        return client.downtime(lambda: peaks.append(upgrade.peak_mib(box.deploy())))

    upgrades = [upgrade_to(megabytes) for megabytes in (10 * USUAL_MEGABYTES, USUAL_MEGABYTES, USUAL_MEGABYTES + 1)]
    yield from downtimes(box, upgrades, len(upgrades))
    yield Row("Controller memory, checkpoint 10 times as large", peaks[0], "The usual size", peaks[1], 1.1, "MiB")

    box.deploy().exits(0)  # the rollbacks have left another release than the inventory's
    release = box.status()["release"]
    box.guest.kill()
    clones = [held.enter_context(new_box(f"clone{number}", folder, [box.guest.disk])) for number in range(4)]
    for clone in clones:
        clone.assert_serves(release)
    one, ansible, four = idle.measure(Fleet(folder / "fleet", clones, **box.settings), folder)
    yield Row("Deploy with nothing to change", one, "Ansible", ansible, 1 / 10)
    yield Row("Four hosts with nothing to change", four, "One host", one, 2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--downtime", type=int, metavar="TIMES", help="measure only the downtime, so many times")
    times = parser.parse_args().downtime
    image.build()
    print("| Work | Against | Ratio | Target | |\n|---|---|---|---|---|")
    met = True
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        for row in downtime_alone(folder, held, times) if times else rows(folder, held):
            print(row, flush=True)
            met &= row.met
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
