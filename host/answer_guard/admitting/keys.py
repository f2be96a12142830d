"""API keys. The files are read for every request, so an edit needs no restart."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from host.contract import keys

logger = logging.getLogger("vllm.answer_guard")  # under vLLM's logger, to share its handler

REWRITE_PAUSES = (0.02, 0.05, 0.2)


class Caller(NamedTuple):
    digest: bytes  # of the key
    name: str


def offered_keys(headers: Iterable[tuple[bytes, bytes]]) -> list[bytes]:
    offered = []
    for name, value in headers:
        if name == b"x-api-key":
            offered.append(value.strip())
        elif name == b"authorization" and value[:7].lower() == b"bearer ":
            offered.append(value[7:].strip())
    return offered


class KeyFile:
    """The server's keys file, and those beside it."""

    def __init__(self, path: Path) -> None:
        self._main = _Source(path, keys.holders_in_clear)
        self._beside = [_Source(path.with_name(name), parse) for name, parse in keys.BESIDE_THE_KEYS_FILE.items()]

    async def admitted(self, offered: list[bytes]) -> Caller | None:
        """Only hashes are compared, so the time that it takes gives nothing of a key away."""
        if not offered:
            return None
        hashes = [keys.hashed(key) for key in offered]
        for source in self._beside:
            if caller := _among(hashes, source.read()):
                return caller
            source.report("Deploy again to rewrite it" if source.is_damaged else None)
        holders = self._main.read()
        for pause in REWRITE_PAUSES:
            if holders:
                break
            await asyncio.sleep(pause)  # a file that is being saved in place is empty for a moment
            holders = self._main.read()
        self._main.report(None if holders else "Put one key on each line")
        return _among(hashes, holders)


def _among(hashes: list[str], holders: keys.Holders) -> Caller | None:
    return next((Caller(each.encode(), holders[each]) for each in hashes if each in holders), None)


class _Source:
    def __init__(self, path: Path, parse: Callable[[str], keys.Holders]) -> None:
        self._path, self._parse = path, parse
        self._content: bytes | None = None
        self._holders: keys.Holders = {}
        self._problem = self._reported = ""
        self.is_damaged = False

    def read(self) -> keys.Holders:
        self._problem, self.is_damaged = "holds no key", False
        try:
            if (content := self._path.read_bytes()) != self._content:
                self._holders, self._content = self._parse(content.decode()), content
            return self._holders
        except OSError as error:
            self._problem = f"cannot be read ({error.strerror})"
            self.is_damaged = not isinstance(error, FileNotFoundError)
        except ValueError as error:
            self._problem = "is not UTF-8 text" if isinstance(error, UnicodeError) else "is damaged"
            self.is_damaged = True
        return {}

    def report(self, remedy: str | None) -> None:
        """Logs each problem once. With no remedy, there is none."""
        if remedy and self._problem != self._reported:
            logger.error("%s %s, so it lets nobody in. %s.", self._path, self._problem, remedy)
        self._reported = self._problem if remedy else ""
