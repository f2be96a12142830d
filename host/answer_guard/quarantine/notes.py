"""What is known of the requests that were running when the server died. It is kept in files, to outlive the process.

The folder holds an empty file `running-FINGERPRINT-N` for each running request, and `deaths.json`:
`{"format": 1, "requests": {FINGERPRINT: [deaths, seconds since boot at the last one]}}`.
"""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

logger = logging.getLogger("vllm.answer_guard")

DEATHS_ALLOWED = 2
FIRST_REFUSAL_SECONDS = 3600  # it doubles with each further death
FORGOTTEN_AFTER_SECONDS = 7 * 24 * 3600


class Notes:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._deaths: dict[str, tuple[int, float]] = {}
        self._numbers = count()
        self._warned = False
        if folder:
            with self._tolerating():
                self._take_stock(folder)

    def is_suspect(self, fingerprint: str) -> bool:
        return fingerprint in self._deaths

    def refused_for(self, fingerprint: str) -> float:
        """How many more seconds the request is refused for."""
        deaths, last = self._deaths.get(fingerprint, (0, 0))
        if deaths < DEATHS_ALLOWED:
            return 0
        return max(0, last + (FIRST_REFUSAL_SECONDS << deaths - DEATHS_ALLOWED) - time.monotonic())

    def begin(self, fingerprint: str) -> Path | None:
        if self._folder:
            with self._tolerating():
                note = self._folder / f"running-{fingerprint}-{next(self._numbers)}"
                note.touch()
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
            recent = (
                (name, deaths, last) for name, (deaths, last) in stored if 0 <= now - last < FORGOTTEN_AFTER_SECONDS
            )
            self._deaths = {name: (int(deaths), last) for name, deaths, last in recent}
        left = list(folder.glob("running-*"))
        for note in left:
            note.unlink()  # first, so that no death is ever counted twice
        for fingerprint in {note.name.split("-")[1] for note in left}:
            self._deaths[fingerprint] = (self._deaths.get(fingerprint, (0, 0))[0] + 1, now)
        if left:
            logger.warning("The server died while %d requests ran. Their retries will run one at a time.", len(left))
            self._save()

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
