"""Long work runs under systemd and leaves lines here, so any controller can follow it, or none."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from host.contract.replies import News
from host.system import systemd

POLL_SECONDS = 10
T = TypeVar("T")


class Progress:
    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / f"{name}.log"

    def reset(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("")

    def say(self, text: str) -> None:
        print(text, flush=True)
        with self.path.open("a") as log:
            log.write(text + "\n")

    def watch_unit(self, seen: int, unit: str, result: Callable[[], T]) -> News[T]:
        return self.watch(seen, lambda: None if systemd.is_busy(unit) else result())

    def watch(self, seen: int, result: Callable[[], T | None]) -> News[T]:
        """The lines after the first `seen`, and the result if there is one; waits a little for either."""
        deadline = time.monotonic() + POLL_SECONDS
        while True:
            ended = result()  # before the lines, so that none is missed
            lines = self.path.read_text(errors="replace").split("\n")[seen:-1] if self.path.exists() else []
            if ended is not None or lines or time.monotonic() > deadline:
                return News(lines, ended)
            time.sleep(0.5)
