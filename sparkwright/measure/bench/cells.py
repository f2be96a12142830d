"""One cell of the grid: what is asked, what was timed, and the figures that follow."""

from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from checks.metrics import Metrics
from checks.outcome import Json


@dataclass(frozen=True)
class Cell:
    prompt_tokens: int
    output_tokens: int
    concurrency: int
    requests: int


class Timing(NamedTuple):
    """One request. Tokens are counted from `usage`, because with MTP one streamed event holds several."""

    prompt_tokens: int = 0
    output_tokens: int = 0
    first_token_seconds: float = 0
    decode_seconds: float = 0
    error: str = ""
    empty: bool = False  # a workload's reply with neither an answer nor a tool call


@dataclass(frozen=True)
class Measured:
    seconds: float
    timings: list[Timing]
    before: Metrics
    after: Metrics

    def share(self, part: str, whole: str) -> float | None:
        total = self.after.since(self.before, f"{whole}_total") if self.before.text else None
        return round((self.after.since(self.before, f"{part}_total") or 0) / total, 4) if total else None


def figures(measured: Measured, concurrency: int, prompt_tokens: int | None = None) -> Json:
    good = [each for each in measured.timings if not each.error]
    errors = [each.error for each in measured.timings if each.error]
    generated = sum(each.output_tokens for each in good)
    waits = [each.first_token_seconds for each in good]
    decode = [(each.output_tokens - 1) / each.decode_seconds for each in good if each.decode_seconds > 0]
    by_everyone = measured.after.since(measured.before, "generation_tokens_total") if measured.before.text else None
    return {
        "prompt_tokens": prompt_tokens,
        "concurrency": concurrency,
        "requests": len(measured.timings),
        "failed": len(errors),
        "empty": sum(each.empty for each in good),
        "error": errors[0] if errors else None,
        "seconds": round(measured.seconds, 4),
        "counted_prompt_tokens": _median([each.prompt_tokens for each in good]),
        "generated_tokens": generated,
        "ttft_seconds": _median(waits),
        "worst_ttft_seconds": round(max(waits), 4) if waits else None,
        "prefill_tokens_per_second": _median([each.prompt_tokens / each.first_token_seconds for each in good]),
        "decode_tokens_per_second": _median(decode),
        "total_tokens_per_second": round(generated / measured.seconds, 4) if good else None,
        "draft_acceptance": measured.share("spec_decode_num_accepted_tokens", "spec_decode_num_draft_tokens"),
        "prefix_cache_hit_rate": measured.share("prefix_cache_hits", "prefix_cache_queries"),
        # The margin is for drafted tokens that the engine counts and the reply leaves out.
        "other_traffic": not errors and (by_everyone or 0) > 1.1 * generated,
    }


def _median(values: list[float]) -> float | None:
    return round(median(values), 4) if values else None
