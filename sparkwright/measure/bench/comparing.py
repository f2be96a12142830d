"""Sets two runs side by side, where they measured the same thing."""

from checks.outcome import Json
from sparkwright.errors import BadInput

FIGURES = ("total_tokens_per_second", "decode_tokens_per_second", "ttft_seconds")
VLLM_BENCH = "vllm bench serve on the host, with random tokens through completions"  # the `tool` of some saved runs


def of(first: list[Json], second: list[Json]) -> list[Json]:
    """Each run of the first side, with the run of the second that had its load. A run of the same host is preferred."""
    comparisons = []
    for a in first:
        alike = [b for b in second if _load_of(b) == _load_of(a)]
        if alike and (found := _between(a, max(alike, key=lambda b: b["name"] == a["name"])))["cells"]:
            comparisons.append(found)
    if not comparisons:
        if any(run["tool"] == VLLM_BENCH for run in first) != any(run["tool"] == VLLM_BENCH for run in second):
            raise BadInput("An earlier kit measured one side with other prompts. Measure it again with this kit.")
        raise BadInput("The two sides share no cell. Measure both with the same workload, lengths and concurrency.")
    return comparisons


def _load_of(run: Json) -> tuple[object, ...]:
    """Figures compare only if the same text was sent, for replies of the same length."""
    return (run["workload"]["digest"] if run["workload"] else run["tool"], run["output_tokens"])


def _between(a: Json, b: Json) -> Json:
    theirs = {(cell["prompt_tokens"], cell["concurrency"]): cell for cell in b["cells"] if not cell["failed"]}
    cells = []
    for cell in a["cells"]:
        if not cell["failed"] and (other := theirs.get((cell["prompt_tokens"], cell["concurrency"]))):
            figures = {name: _pair(cell[name], other[name]) for name in FIGURES}
            cells.append({"prompt_tokens": cell["prompt_tokens"], "concurrency": cell["concurrency"], **figures})
    changed = None
    if (then := a["settings"]) and (now := b["settings"]):
        changed = {name: [value, now[name]] for name, value in then.items() if now.get(name, value) != value}
    sides = {side: {name: run[name] for name in ("name", "at", "release")} for side, run in (("a", a), ("b", b))}
    return sides | {"workload": a["workload"], "changed_settings": changed, "cells": cells}


def _pair(a: float | None, b: float | None) -> Json:
    return {"a": a, "b": b, "ratio": round(b / a, 4) if a and b else None}
