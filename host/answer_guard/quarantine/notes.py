"""What is known of the requests that were running when the server died. It is kept in files, to outlive the process.

The folder holds an empty file `running-FINGERPRINT-N` for each running request, and `deaths.json`:
`{"format": 1, "requests": {FINGERPRINT: RECORD}}`, where each `Record` is a list.
"""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

logger = logging.getLogger("vllm.answer_guard")

SUSPECT_AFTER_DEATHS = 2
FIRST_REFUSAL_SECONDS = 3600  # it doubles each time
FORGOTTEN_AFTER_SECONDS = 7 * 24 * 3600


class Record(NamedTuple):
    deaths: int = 0  # at which the request was running
    last: float = 0  # the time of the latest, in seconds since boot
    singled_out: int = 0  # at how many of the latest deaths in a row


class Notes:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._deaths: dict[str, Record] = {}
        self._numbers = count()
        self._warned = False
        if folder:
            with self._tolerating():
                self._take_stock(folder)

    def is_suspect(self, fingerprint: str) -> bool:
        return self._deaths.get(fingerprint, Record()).deaths >= SUSPECT_AFTER_DEATHS

    def refused_for(self, fingerprint: str) -> float:
        """How many more seconds the request is refused for."""
        _, last, singled_out = self._deaths.get(fingerprint, Record())
        if not singled_out:
            return 0
        return max(0, last + (FIRST_REFUSAL_SECONDS << singled_out - 1) - time.monotonic())

    def begin(self, fingerprint: str) -> Path | None:
        if self._folder:
            with self._tolerating():
                note = self._folder / f"running-{fingerprint}-{next(self._numbers)}"
                note.touch(exist_ok=False)  # which spares a system call
                return note
        return None

    def end(self, note: Path | None) -> None:
        if note:
            with self._tolerating():
                note.unlink(missing_ok=True)

    def clear(self, fingerprint: str) -> None:
        if self._deaths.pop(fingerprint, None):
            self._save()

    def close(self) -> None:
        """Blames none of the running requests, nor any that follow."""
        folder, self._folder = self._folder, None
        with self._tolerating():
            for note in folder.glob("running-*") if folder else ():
                note.unlink(missing_ok=True)

    def _take_stock(self, folder: Path) -> None:
        now = time.monotonic()
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):  # damage blames nobody
            stored = json.loads((folder / "deaths.json").read_bytes())["requests"].items()
            self._deaths = {
                name: Record(int(deaths), last, *map(int, more))
                for name, (deaths, last, *more) in stored
                if 0 <= now - last < FORGOTTEN_AFTER_SECONDS
            }
        left = list(folder.glob("running-*"))
        for note in left:
            note.unlink()  # first, so that no death is ever counted twice
        if left:
            logger.warning("The server died while %d requests ran.", len(left))
            self._count_death({note.name.split("-")[1] for note in left}, now)
            self._save()

    def _count_death(self, running: set[str], now: float) -> None:
        """One is singled out if no other suspect ran beside it, or if it ran all alone and had died before."""
        suspects = set(filter(self.is_suspect, running))
        candidates = suspects or running
        for fingerprint in running:
            deaths, _, singled_out = self._deaths.get(fingerprint, Record())
            is_singled_out = deaths > 0 and candidates == {fingerprint}
            self._deaths[fingerprint] = Record(deaths + 1, now, singled_out + 1 if is_singled_out else 0)

    def _save(self) -> None:
        if self._folder:
            with self._tolerating():
                draft = self._folder / "deaths.json.new"
                draft.write_text(json.dumps({"format": 1, "requests": self._deaths}))
                draft.replace(self._folder / "deaths.json")

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._warned:
                logger.warning("A request that kills the server may do so at every retry, for lack of notes: %s", error)
            self._warned = True
