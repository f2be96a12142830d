"""The task that exposed the empty answer: a real piece of work, sent with the server's own defaults."""

from contextlib import suppress

from ..go import extract
from ..metrics import Drafts, Metrics, none_accepted
from ..outcome import READ_THE_LOG, Failed, Unlucky, quote
from ..probe import Probe
from ..replies import Completion, completion_of

MAX_TOKENS = 26_000
PROMPT_ROOM = 2048
TRIES = 3
MEANINGFUL_DRAFTS = 100  # tokens; fewer could all be rejected by chance
PROMPT = """\
Write a generic, thread-safe LRU cache with expiry for Go 1.22, using only the standard library.
It goes in `package cache` and has exactly this API:

    func New[K comparable, V any](capacity int, defaultTTL time.Duration) *Cache[K, V]
    func (c *Cache[K, V]) Get(key K) (V, bool)
    func (c *Cache[K, V]) Set(key K, value V)
    func (c *Cache[K, V]) SetWithTTL(key K, value V, ttl time.Duration)
    func (c *Cache[K, V]) Delete(key K)
    func (c *Cache[K, V]) Len() int
    func (c *Cache[K, V]) Stats() (hits, misses, evictions uint64)
    func (c *Cache[K, V]) Close()

Rules:
- Adding a key to a full cache drops the least recently used entry, which counts as one eviction.
- A hit or an overwrite makes an entry the most recently used.
- Set uses defaultTTL. A TTL of zero or less means that the entry never expires.
- Get of an expired key is a miss. Every Get counts as either one hit or one miss.
- A background goroutine sweeps expired entries away until Close. Close may be called more than once.
- Every method may be called from many goroutines at once.

Reply with cache.go and cache_test.go, each complete and in its own fenced code block.
"""


def run(probe: Probe) -> str:
    before = _metrics(probe)
    try:
        reply = probe.with_tries(lambda: ask(probe), TRIES)
    finally:  # broken drafts may be the very reason for a bad answer
        drafts = Drafts.between(before, _metrics(probe))
        probe.figures["draft_acceptance"] = drafts.acceptance
    probe.endpoint.go_answer = reply.content
    summary = (
        f"answered in {reply.completion_tokens:,} tokens: {len(reply.reasoning):,} characters of reasoning, "
        f"{len(reply.content):,} of content"
    )
    if drafts.made >= MEANINGFUL_DRAFTS and not drafts.accepted:
        raise none_accepted(probe, f"{drafts.made:,.0f} were drafted, and the model {summary}")
    return summary if drafts.acceptance is None else f"{summary}; {drafts.acceptance:.0%} of drafts accepted"


def _metrics(probe: Probe) -> Metrics:
    with suppress(Failed):  # the task needs no /metrics
        return Metrics.read(Probe(probe.endpoint))  # a probe of its own keeps the long page out of the saved replies
    return Metrics("")


def ask(probe: Probe) -> Completion:
    """One try. It raises Unlucky if another sample could end better."""
    probe.doing = f"waiting for up to {MAX_TOKENS:,} tokens"
    # No effort, budget or sampling: the server's defaults are what is being tested.
    exchange = probe.send_chat(PROMPT, MAX_TOKENS)
    if exchange.status == 400 and 0 < (room := (probe.context_length() or 0) - PROMPT_ROOM) < MAX_TOKENS:
        probe.tries.append(f"the context cannot hold {MAX_TOKENS:,} tokens, so the task was sent again with {room:,}")
        exchange = probe.send_chat(PROMPT, room)
    reply = completion_of(exchange)
    probe.figures |= reply.figures
    if reply.finish_reason != "stop" or not reply.answered:
        got, cause, remedy = _diagnose(reply)
        kind = Unlucky if _ended_by_the_models_choice(reply) else Failed
        raise kind(got, expected="finish_reason 'stop' and content that is not blank", cause=cause, remedy=remedy)
    if not extract.implementation(reply.content):
        raise Unlucky(
            f"the answer holds no Go function `New`: {quote(reply.content)}",
            expected="Go source for the task",
            cause="the model does not follow its prompt: the template, weights or kernels are at fault, "
            "or it is not a model that writes code",
            remedy="go back to the last release that passed; for a model that writes no code, "
            "take go_task out of spark_gate and add it to spark_skip_checks",
        )
    return reply


def _ended_by_the_models_choice(reply: Completion) -> bool:
    """It stopped early or rambled in its answer. Reasoning that takes every token shows a server with no budget."""
    return reply.finish_reason == "stop" or (reply.finish_reason == "length" and reply.answered)


def _diagnose(reply: Completion) -> tuple[str, str, str]:
    tokens = f"{reply.completion_tokens:,} tokens" if reply.completion_tokens else "tokens"
    if reply.finish_reason == "length" and not reply.answered:
        return (
            f"all {tokens} went to reasoning and no answer came (finish_reason 'length')",
            "nothing limits thinking: vLLM has no default budget, and Qwen3.8's own template defaults to xhigh",
            "serve with the answer guard and a spark_thinking_budget; or send thinking_token_budget with each request",
        )
    if reply.finish_reason == "length":
        return (
            f"the answer was cut off after {tokens} (finish_reason 'length'); it ends {quote(reply.content[-80:])}",
            "the model repeats itself or thought for too long"
            if reply.reasoning
            else "the model repeats itself, or its reasoning arrives as content because no reasoning parser is set",
            "serve with --reasoning-parser qwen3, a thinking budget and the checkpoint's own sampling",
        )
    if reply.finish_reason == "stop":
        return (
            f"the model stopped with {'blank' if reply.content else 'empty'} content after "
            f"{len(reply.reasoning):,} characters of reasoning (finish_reason 'stop')",
            "it ended its turn without an answer, as Qwen3.8 often does at xhigh and always at temperature 0; "
            "or the reasoning parser took the answer for reasoning",
            "serve with the answer guard's repairs on, effort medium and the checkpoint's own sampling",
        )
    return (
        f"the reply ended in an unexpected way: {reply}",
        "the server aborted or filtered the request",
        READ_THE_LOG,
    )
