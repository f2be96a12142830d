"""What `sparkwright top` costs a server, and how its figures compare with the clients'. Needs root."""

import json
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from host.contract.servers import MAIN
from rehearsal import image
from tests.host.test_top import TWO_SLOTS
from tests.support import crowd, disks
from tests.support.certificates import Authority
from tests.support.lab import SMALL, Lab
from tests.support.vllm import OLDEST

from .rebuild.__main__ import new_box

IDLE_SECONDS = 20
TURN_SECONDS = 4
PAIRS = 6
MOST_OF_A_CORE = 0.03


@contextmanager
def watched(lab: Any) -> Iterator[Any]:
    run = lab.sparkwright("top", "--json").says("}\n")
    try:
        yield run
    finally:
        run.process.send_signal(signal.SIGINT)
        run.exits(0)


def share_of_a_core(lab: Any) -> tuple[float, float]:
    """Of the engine's unit, and of the whole host, over an idle spell."""
    cgroups = [next(lab.guest.cgroup.rglob(MAIN.unit)), lab.guest.cgroup / "guest"]

    def used() -> list[float]:
        return [int((each / "cpu.stat").read_text().split()[1]) / 1e6 for each in cgroups]

    before = used()
    time.sleep(IDLE_SECONDS)
    engine, host = ((after - then) / IDLE_SECONDS for then, after in zip(before, used(), strict=True))
    return engine, host


def rate(seen: Any) -> float:
    began = time.monotonic()
    time.sleep(TURN_SECONDS)
    return float(seen.total(began) / (time.monotonic() - began))


def measure(lab: Any, people: list[Any]) -> bool:
    alone = share_of_a_core(lab)
    with watched(lab):
        engine, host = (ours - usual for ours, usual in zip(share_of_a_core(lab), alone, strict=True))
    print(f"It adds {engine:.1%} of a core to the engine's unit, and {host:.1%} to the whole host.")

    with watched(lab) as run:
        with crowd.asking(lab, people, 300) as seen:
            time.sleep(10)
        time.sleep(3)
        (figures,) = json.loads(run.output.split("\n")[-2]).values()
    main, delay = figures["servers"]["main"], statistics.fmean(seen.first_token_seconds)
    print(f"Tokens: {sum(main['history']):,.0f} by its rates, and {seen.total():,} at the clients.")
    print(f"First token: {main['first_token_seconds']:.3f} s, and {delay:.3f} s at the clients.")

    ratios = []
    with crowd.asking(lab, people, 300) as seen:
        for pair in range(PAIRS):
            rates = {}
            for is_watched in (True, False) if pair % 2 else (False, True):
                with watched(lab) if is_watched else nullcontext():
                    rates[is_watched] = rate(seen)
            ratios.append(rates[True] / rates[False])
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"Throughput while it watches: {statistics.median(ratios):.3f}x, the median of {PAIRS} pairs ({spread}).")
    return engine <= MOST_OF_A_CORE


def main() -> int:
    image.build()
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        installed = disks.with_runtime(OLDEST, lambda name: held.enter_context(new_box(name, folder)))
        lab = Lab(held.enter_context(new_box("top", folder, [installed])), Authority(folder))
        lab.settings = SMALL | TWO_SLOTS | {"spark_bind": "0.0.0.0"}
        lab.furnish()
        lab.deploy().exits(0)
        return int(not measure(lab, [lab.add("ann")] * 3 + [lab.add("bob")]))


if __name__ == "__main__":
    sys.exit(main())
