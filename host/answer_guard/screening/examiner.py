"""Tries each new grammar before the engine gets it, and each finished answer against its schema."""

import hashlib
import json
from typing import NamedTuple, Self

from ..config import expect
from ..replying.refusals import bad_request
from ..schemas.promises import Promise
from .compiler import CPU_SECONDS
from .programs import JobFailedError, Program

VERDICTS_KEPT = 4096
CHARACTERS_KEPT = 32 << 20


class Verdict(NamedTuple):
    problem: str  # empty if the grammar compiles
    bounded: str = ""  # the grammar in EBNF with a limit on its white space, if it had none


class Examiner:
    def __init__(self) -> None:
        self._compiler, self._checker = Program("compiler.py"), Program("checker.py")
        self._verdicts: dict[bytes, Verdict] = {}
        self._characters = 0

    @classmethod
    async def started(cls) -> Self:
        examiner = cls()
        verdict = await examiner.verdict_on(("JSON_OBJECT", ""), b"")
        expect(verdict.bounded, f"its grammar engine fails on the simplest schema ({verdict.problem})")
        return examiner

    async def verdict_on(self, grammar: tuple[str, str], caller: bytes) -> Verdict:
        digest = hashlib.sha256(json.dumps(grammar).encode()).digest()
        if digest not in self._verdicts:
            async with self._compiler.turn_of(caller):
                if digest not in self._verdicts:
                    self._keep(digest, await self._compile(grammar))
        return self._verdicts[digest]

    async def check(self, promise: Promise, caller: bytes) -> None:
        try:
            async with self._checker.turn_of(caller):
                fault = await self._checker.run([promise.schema, promise.text])
        except JobFailedError:
            raise bad_request(
                f"{promise.subject} could not be checked against its schema in {CPU_SECONDS} s. Simplify the schema."
            ) from None
        if fault:
            raise bad_request(
                f"{promise.subject} breaks its schema: {fault}. The grammar cannot enforce every keyword, so "
                "state this rule in the prompt too, or try again."
            )

    async def _compile(self, grammar: tuple[str, str]) -> Verdict:
        try:
            return Verdict(*await self._compiler.run(grammar))
        except JobFailedError as failure:
            if failure.took_too_long:
                return Verdict(f"it takes over {CPU_SECONDS} s to compile, which is this server's limit. Simplify it.")
            return Verdict("it crashes the compiler. A NUL character in a pattern is one known cause.")

    def _keep(self, digest: bytes, verdict: Verdict) -> None:
        while self._verdicts and (len(self._verdicts) >= VERDICTS_KEPT or self._characters > CHARACTERS_KEPT):
            self._characters -= len(self._verdicts.pop(next(iter(self._verdicts))).bounded)
        if digest not in self._verdicts:
            self._verdicts[digest] = verdict
            self._characters += len(verdict.bounded)
