"""Long work runs under systemd and leaves lines here, so any controller can follow it, or none."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import paths

POLL_SECONDS = 10
REPORT_SECONDS = 5
Say = Callable[[str], None]


def transfer_line(name: str, done: int, total: int, rate: float) -> str:
    seconds = (total - done) / rate
    left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{seconds:.0f} s"
    return f"{name}: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB, {rate / 1e6:.1f} MB/s, {left} left"


class Progress:
    def __init__(self, name: str) -> None:
        self.path: Path = paths.RUN / f"{name}.log"

    def reset(self) -> None:
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text("")

    def say(self, text: str) -> None:
        print(text, flush=True)
        with self.path.open("a") as log:
            log.write(text + "\n")

    def watch(self, seen: int, result: Callable[[], dict[str, Any] | None]) -> dict[str, Any]:
        """The lines after the first `seen`, and the result if there is one; waits a little for either."""
        deadline = time.monotonic() + POLL_SECONDS
        while True:
            ended = result()  # before the lines, so that none is missed
            lines = self.path.read_text().splitlines()[seen:] if self.path.exists() else []
            if ended is not None or lines or time.monotonic() > deadline:
                return {"lines": lines, "result": ended}
            time.sleep(0.5)
