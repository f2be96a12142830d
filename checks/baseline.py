"""An earlier report, and how this run differs from it."""

import json
import math
from dataclasses import dataclass
from statistics import median

from .outcome import Json, Result, quote

FORMAT = 1
RATES = {"decode_tokens_per_second": "decode", "prefill_tokens_per_second": "prefill"}
# The cap keeps the loss of a third of the speed from hiding in a noisy baseline.
LEAST_TOLERANCE, MOST_TOLERANCE = 0.10, 0.20
FACTS = ("server_version", "max_model_len", "kv_cache_tokens")
MEASURES = ("ttft_seconds", *RATES, "draft_acceptance", "prefix_cache_hit_rate")


@dataclass(frozen=True)
class Baseline:
    model: str | None
    checks: dict[str, Json]

    @classmethod
    def parse(cls, text: str) -> "Baseline":
        """Raises ValueError with the reason if the text is not a report."""
        try:
            report = json.loads(text)
            if report["format"] != FORMAT:
                raise ValueError(f"it has format {report['format']!r}, and this version reads format {FORMAT}")
            baseline = cls(report["model"], {check["name"]: check for check in report["checks"]})
            statuses = {check["status"] for check in baseline.checks.values()}
            samples = [baseline.figures(name).get("samples", {}) for name in baseline.checks]
            rates = [rate for each in samples for name in RATES for rate in each.get(name, [])]
            if statuses - {"pass", "fail", "skip"} or not all(0 <= rate < math.inf for rate in rates):
                raise TypeError
        except (LookupError, TypeError, AttributeError, RecursionError, json.JSONDecodeError):
            raise ValueError("it is not a report of these checks") from None
        return baseline

    def figures(self, name: str) -> Json:
        figures: Json = self.checks.get(name, {}).get("figures", {})
        return figures

    @property
    def passed_names(self) -> list[str]:
        return [name for name, check in self.checks.items() if check["status"] == "pass"]

    def changes(self, model: str | None, results: list[Result]) -> list[str]:
        lines = [f"model: {_show(self.model)} -> {_show(model)}"] if model and model != self.model else []
        for result in results:
            if result.name not in self.checks:
                continue
            if (status := self.checks[result.name]["status"]) != result.status:
                lines.append(f"{result.name}: {status} -> {result.status}")
            then, now = self.figures(result.name), result.figures
            measures = MEASURES if result.name == "speed" else ()  # go_task samples, so its figures always move
            for name in (*FACTS, *measures):
                if name in then and name in now and _differs(then[name], now[name], exact=name in FACTS):
                    lines.append(f"{name}: {_show(then[name])} -> {_show(now[name])}")
        return lines


def slowdowns(then: Json, now: Json) -> list[str]:
    """Rates whose best sample now is below the earlier median by more than the earlier noise.

    The best sample counts because a disturbance only ever slows a round down.
    """
    found = []
    for name, label in RATES.items():
        earlier = then.get("samples", {}).get(name)
        if not earlier or not (usual := median(earlier)):
            continue
        noise = 3 * median(abs(rate - usual) for rate in earlier) / usual
        tolerance = min(max(noise, LEAST_TOLERANCE), MOST_TOLERANCE)
        best = max(now["samples"][name])
        if best < usual * (1 - tolerance):
            found.append(
                f"{label} fell from {usual:,.1f} to at best {best:,.1f} tokens/s "
                f"({1 - best / usual:.0%} less; {tolerance:.0%} is allowed)"
            )
    return found


def _differs(then: object, now: object, exact: bool) -> bool:
    if not exact and isinstance(then, int | float) and isinstance(now, int | float):
        return not math.isclose(then, now, rel_tol=0.05)
    return then != now


def _show(value: object) -> str:
    if isinstance(value, int | float):
        return f"{round(value, 3 if value < 10 else 1):,}"
    return "none" if value is None else quote(str(value))
