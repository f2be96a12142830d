"""Tries each new grammar in a process that may crash or be cut short at no cost to the server."""

import asyncio
import hashlib
import json
import signal
import subprocess
import sys
from collections import defaultdict
from http import HTTPStatus
from pathlib import Path
from typing import Self

from ..refusals import RefusedError
from .compiler import CPU_SECONDS

COMPILER = Path(__file__).with_name("compiler.py")
VERDICTS_KEPT = 4096


class Compiler:
    """One running `compiler.py`. Its methods block."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", COMPILER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # xgrammar's warnings quote the grammar
            text=True,
        )
        if self.problem_with(("JSON_OBJECT", "")):
            raise ChildProcessError(f"{COMPILER.name} cannot compile the simplest grammar")

    def problem_with(self, grammar: tuple[str, str]) -> str:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(grammar), file=self.process.stdin, flush=True)
        if reply := self.process.stdout.readline():
            return str(json.loads(reply))
        self.close()
        if self.process.returncode == -signal.SIGPROF:
            return f"it takes over {CPU_SECONDS} s to compile, which is this server's limit. Simplify it."
        if self.process.returncode in (-signal.SIGKILL, -signal.SIGTERM):
            raise ChildProcessError(f"{COMPILER.name} was killed")  # which says nothing of the grammar
        return "it crashes the compiler. A NUL character in a pattern is one known cause."

    def close(self) -> None:
        self.process.communicate()


class Trials:
    def __init__(self, first: Compiler) -> None:
        self._idle = [first]
        self._verdicts: dict[bytes, str] = {}
        self._turns: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)

    @classmethod
    async def started(cls) -> Self:
        return cls(await asyncio.to_thread(Compiler))

    async def problem_with(self, grammar: tuple[str, str], caller: bytes) -> str:
        """Empty if the grammar compiles. Each key has one trial at a time, and waits for no other key's."""
        digest = hashlib.sha256(json.dumps(grammar).encode()).digest()
        if digest not in self._verdicts:
            async with self._turns[caller]:
                if digest not in self._verdicts:
                    self._verdicts[digest] = await asyncio.to_thread(self._try, grammar)
                    if len(self._verdicts) > VERDICTS_KEPT:
                        del self._verdicts[next(iter(self._verdicts))]
        return self._verdicts[digest]

    def _try(self, grammar: tuple[str, str]) -> str:
        try:
            compiler = self._take_idle() or Compiler()
            problem = compiler.problem_with(grammar)
        except OSError as error:
            raise RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, f"The grammar could not be checked: {error}.") from error
        if compiler.process.poll() is None:
            if self._idle:
                compiler.close()
            else:
                self._idle.append(compiler)
        return problem

    def _take_idle(self) -> Compiler | None:
        try:
            compiler = self._idle.pop()
        except IndexError:
            return None
        return compiler if compiler.process.poll() is None else None
