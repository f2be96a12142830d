"""`speed` against a baseline: no alarm on an unchanged server, and an alarm when it loses a third of its speed."""

import argparse
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from checks import cli
from tests.support.vllm import make_standin, serve

PERIOD_SECONDS = 0.06


@contextmanager
def slowed(set_stopped: Callable[[bool], object], share: float) -> Iterator[None]:
    """Holds a server still for this share of the time."""
    done = threading.Event()

    def stutter() -> None:
        while not done.wait(PERIOD_SECONDS * (1 - share)):
            set_stopped(True)
            time.sleep(PERIOD_SECONDS * share)
            set_stopped(False)

    thread = threading.Thread(target=stutter)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--slowed", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serve(make_standin(Path(folder, "model"))) as server:
        baseline = Path(folder, "baseline.json")

        def alarm(*flags: str) -> bool:
            with redirect_stdout(sys.stderr):
                key = ["--api-key-file", str(server.keys_file)]
                return cli.main(["--url", server.url, *key, "--only", "speed", *flags]) != 0

        if alarm("--json", str(baseline)):
            return 1
        false_alarms = sum(alarm("--baseline", str(baseline)) for _ in range(args.repeats))
        caught = 0
        for _ in range(args.slowed):
            alarm("--json", str(baseline))  # afresh, as other work on this machine comes and goes
            with slowed(lambda stopped: os.killpg(server.pid, signal.SIGSTOP if stopped else signal.SIGCONT), 1 / 3):
                caught += alarm("--baseline", str(baseline))
    print(f"unchanged: {false_alarms} alarms in {args.repeats} runs")
    print(f"a third slower: {caught} alarms in {args.slowed} runs")
    return int(false_alarms > 0 or caught < args.slowed)


if __name__ == "__main__":
    sys.exit(main())
