"""The results of a run, as text for people and as files for programs."""

import json
import secrets
import sys
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from .baseline import FORMAT
from .outcome import Json, Result
from .probe import Probe


@dataclass(frozen=True)
class Report:
    url: str
    model: str | None
    checks: list[Result]
    required: Collection[str]
    warm_up: Result | None = None
    changes: list[str] | None = None  # since the baseline, if one was given

    @classmethod
    def from_document(cls, document: Json) -> "Report":
        checks = [Result(**check) for check in document["checks"]]
        return cls(document["url"], document["model"], checks, document.get("required", ()))

    @property
    def results(self) -> list[Result]:
        return [self.warm_up, *self.checks] if self.warm_up else self.checks

    def fails_the_run(self, result: Result) -> bool:
        needed = result.name in self.required or result is self.warm_up
        return result.status == "fail" or (result.status == "skip" and needed)

    @property
    def passed(self) -> bool:
        return not any(map(self.fails_the_run, self.results))

    def as_json(self) -> str:
        document: Json = {"format": FORMAT, "url": self.url, "model": self.model, "passed": self.passed}
        if self.warm_up:
            document["warm_up"] = _record(self.warm_up)
        if self.required:
            document["required"] = sorted(set(self.required))
        if self.changes is not None:
            document["changes"] = self.changes
        return json.dumps(document | {"checks": [_record(result) for result in self.checks]}, indent=2) + "\n"

    def as_text(self) -> str:
        lines = []
        for result in self.results:
            lines.append(f"{result.status.upper()}  {result.name:<12} {result.seconds:6.1f} s  {result.detail}")
            lines += [f"      {line}" for line in explanation(result)]
        if self.changes is not None:
            lines += ["Since the baseline:", *(f"      {change}" for change in self.changes or ["no change"])]
        count = [result.status for result in self.checks].count
        tally = f"{count('pass')} passed, {count('fail')} failed, {count('skip')} skipped"
        if not self.passed and all(result.status != "fail" for result in self.results):
            tally += "; a check that is named in --only, or passed in the baseline, must not be skipped"
        return "\n".join([*lines, f"{'PASSED' if self.passed else 'FAILED'}: {tally if self.checks else 'warm-up'}"])


def explanation(result: Result) -> Iterator[str]:
    if not all("try 1:" in line for line in result.tries):
        yield from result.tries
    if result.status == "fail":
        yield f"expected: {result.expected}"
        yield f"likely cause: {result.cause}"
        yield f"remedy: {result.remedy}"
        if result.saved:
            yield f"full exchange: {result.saved}"


def _record(result: Result) -> Json:
    return {name: value for name, value in asdict(result).items() if value not in (None, [])}


def save_exchanges(directory: Path, name: str, probe: Probe) -> str | None:
    path = directory / f"{name}.json"
    exchanges = [exchange.record() for exchange in probe.exchanges]
    document = {"format": FORMAT, "check": name, "exchanges": exchanges, **probe.evidence}
    return str(path) if write(path, json.dumps(document, indent=2) + "\n") else None


def write(path: Path, text: str) -> bool:
    """Replace the file in one step. A full disk is reported, and must not cost the results of a long run."""
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        print(f"cannot write {path}: {error.strerror}", file=sys.stderr)
        draft.unlink(missing_ok=True)
        return False
    return True
