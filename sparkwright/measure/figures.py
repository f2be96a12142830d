"""The figures of one measured load: a cell of `bench`, or a round of `tune`."""

from statistics import median

from checks.outcome import Json
from sparkwright.measure.load import Measured


def figures(measured: Measured, prompt_tokens: int | None = None) -> Json:
    good = [each for each in measured.replies if not each.error]
    errors = [each.error for each in measured.replies if each.error]
    generated = sum(each.output_tokens for each in good)
    waits = [each.first_token_seconds for each in good]
    decode = [(each.output_tokens - 1) / each.decode_seconds for each in good if each.decode_seconds > 0]
    return {
        "prompt_tokens": prompt_tokens,
        "concurrency": measured.streams,
        "requests": len(measured.replies),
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
        "draft_acceptance": _share(measured, "spec_decode_num_accepted_tokens", "spec_decode_num_draft_tokens"),
        "prefix_cache_hit_rate": _share(measured, "prefix_cache_hits", "prefix_cache_queries"),
        # The margin is for drafted tokens that the engine counts and the reply leaves out.
        "other_traffic": not errors and _counted(measured, "generation_tokens") > 1.1 * generated,
    }


def _counted(measured: Measured, counter: str) -> float:
    """How much one of the server's counters grew, for all clients together."""
    if not measured.before.text:
        return 0
    return measured.after.since(measured.before, f"{counter}_total") or 0


def _share(measured: Measured, part: str, whole: str) -> float | None:
    total = _counted(measured, whole)
    return round(_counted(measured, part) / total, 4) if total else None


def _median(values: list[float]) -> float | None:
    return round(median(values), 4) if values else None
