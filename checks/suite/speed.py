"""How fast one stream is, counted from `usage`, and whether that is slower than the baseline."""

from dataclasses import dataclass
from statistics import median

from .. import baseline, planted
from ..events import STREAMED, stream_of
from ..filler import Filler, fitting
from ..metrics import Drafts, Metrics, none_accepted
from ..outcome import Failed, Json, Skipped
from ..probe import Probe
from ..replies import completion_of

ROUNDS, BATCHES = 5, 3
DECODE_TOKENS, PREFILL_TOKENS = 192, 4096
ESSAY = "Explain in detail how a hash table works, from hashing to collisions and resizing."


@dataclass(frozen=True)
class Round:
    ttft_seconds: float
    decode_tokens_per_second: float
    prefill_tokens_per_second: float
    generated: int


def run(probe: Probe) -> str:
    tokens = fitting(probe, PREFILL_TOKENS)
    filler = Filler.measure(probe, tokens)
    probe.figures["prefix_cache_hit_rate"] = _prefix_cache_hit_rate(probe, filler.text(tokens))  # warms up, too
    earlier = probe.endpoint.baseline.figures("speed") if probe.endpoint.baseline else {}
    # A slowdown has to show in every batch, so that a passing disturbance raises no alarm.
    for number in range(1, BATCHES + 1):
        probe.figures |= _batch(probe, filler, tokens)
        slower = baseline.slowdowns(earlier, probe.figures)
        probe.tries.append(f"try {number}: {'; '.join(slower) or _summary(probe.figures)}")
        if not slower:
            break
    figures = probe.figures
    if figures["draft_acceptance"] == 0:
        raise none_accepted(probe, _summary(figures))
    if slower and figures["other_traffic"]:
        raise Skipped(f"other clients were using the server, so this cannot be judged: {'; '.join(slower)}")
    if slower:
        lost_drafts = earlier.get("draft_acceptance") and figures["draft_acceptance"] is None
        raise Failed(
            f"slower than the baseline: {'; '.join(slower)}",
            expected="the baseline's speed, within its noise",
            cause="speculative decoding (MTP) was on and is now off"
            if lost_drafts
            else "a changed runtime, driver or flag; a throttled GPU; or other work on the machine",
            remedy="undo what changed since the baseline, or take this run as the new baseline",
        )
    return _summary(figures)


def _batch(probe: Probe, filler: Filler, tokens: int) -> Json:
    before, rounds = Metrics.read(probe), []
    for number in range(1, ROUNDS + 1):
        probe.doing = f"round {number} of {ROUNDS}"
        rounds.append(_round(probe, filler.text(tokens)))
    after = Metrics.read(probe)
    samples = {name: [round(getattr(each, name), 4) for each in rounds] for name in ("ttft_seconds", *baseline.RATES)}
    generated = after.since(before, "generation_tokens_total") or 0
    return {name: median(values) for name, values in samples.items()} | {
        "samples": samples,
        "draft_acceptance": Drafts.between(before, after).acceptance,
        "kv_cache_tokens": after.kv_cache_tokens,
        # The margin is for drafted tokens that the engine counts and the reply leaves out.
        "other_traffic": generated > 1.1 * sum(each.generated for each in rounds),
    }


def _round(probe: Probe, long_prompt: str) -> Round:
    # Greedy, so that every round decodes the same text and drafts are accepted equally often.
    fields = {"temperature": 0, "ignore_eos": True, **planted.NO_THINKING, **STREAMED}
    stream = stream_of(probe.send_chat(ESSAY, DECODE_TOKENS, **fields))
    times, generated = stream.token_times, stream.completion.completion_tokens
    if generated < 2 or len(set(times)) < 2:
        raise Skipped("the server does not stream token by token with `usage`, so decoding cannot be timed")
    exchange = probe.send_chat(long_prompt, 1)
    prefill_rate = completion_of(exchange).prompt_tokens / exchange.seconds
    return Round(times[0], (generated - 1) / (times[-1] - times[0]), prefill_rate, generated + 1)


def _prefix_cache_hit_rate(probe: Probe, prompt: str) -> float | None:
    probe.chat(prompt, 1)
    before = Metrics.read(probe)
    probe.chat(prompt, 1)
    after = Metrics.read(probe)
    queries, hits = (after.since(before, f"prefix_cache_{name}_total") for name in ("queries", "hits"))
    return None if hits is None else round(hits / queries, 3) if queries else 0.0


def _summary(figures: Json) -> str:
    phrases = {
        "ttft_seconds": "first token in {:.2f} s",
        "prefill_tokens_per_second": "prefill {:,.0f} tokens/s",
        "decode_tokens_per_second": "decode {:,.1f} tokens/s",
        "draft_acceptance": "{:.0%} of drafts accepted",
        "kv_cache_tokens": "KV cache of {:,} tokens",
        "prefix_cache_hit_rate": "{:.0%} of a repeated prompt cached",
    }
    return ", ".join(phrase.format(figures[name]) for name, phrase in phrases.items() if figures[name] is not None)
