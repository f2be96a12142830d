"""API keys. The file is read for every request, so an edit needs no restart."""

import asyncio
import hashlib
import hmac
import logging
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from host.contract import keys

logger = logging.getLogger("vllm.answer_guard")  # under vLLM's logger, to share its handler

REWRITE_PAUSES = (0.02, 0.05, 0.2)


def offered_keys(headers: Iterable[tuple[bytes, bytes]]) -> list[bytes]:
    offered = []
    for name, value in headers:
        if name == b"x-api-key":
            offered.append(value.strip())
        elif name == b"authorization" and value[:7].lower() == b"bearer ":
            offered.append(value[7:].strip())
    return offered


def digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them does not give away the key's."""
    return hashlib.sha256(key).digest()


@lru_cache(maxsize=1)
def digests_in(content: bytes) -> list[bytes]:
    return [digest(key.encode()) for key in keys.parse(content.decode())]


class KeyFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._problem = ""
        self._reported = ""

    async def admitted(self, offered: list[bytes]) -> bytes | None:
        """The digest of an offered key that the file holds."""
        if not offered:
            return None
        known = self._read()
        for pause in REWRITE_PAUSES:
            if known:
                break
            await asyncio.sleep(pause)  # a file that is being saved in place is empty for a moment
            known = self._read()
        self._report(self._problem if not known else "")
        matches = [key for candidate in map(digest, offered) for key in known if hmac.compare_digest(candidate, key)]
        return matches[0] if matches else None

    def _read(self) -> list[bytes]:
        self._problem = "holds no key"
        try:
            return digests_in(self._path.read_bytes())
        except OSError as error:
            self._problem = f"cannot be read ({error.strerror})"
        except UnicodeDecodeError:
            self._problem = "is not UTF-8 text"
        return []

    def _report(self, problem: str) -> None:
        if problem and problem != self._reported:
            logger.error("%s %s, so nobody gets in. Put one key on each line.", self._path, problem)
        self._reported = problem
