"""A fact at the very start of a long prompt is still there when the question comes at the end."""

from .. import planted
from ..filler import Filler, fitting
from ..outcome import Failed, Skipped, Unlucky
from ..probe import Probe

PROMPT_TOKENS = 30_000
FEWEST_TOKENS = 3_000  # well past 2,048, where early uploads of the checkpoint cut every prompt


def run(probe: Probe) -> str:
    tokens = fitting(probe, PROMPT_TOKENS)
    if tokens < FEWEST_TOKENS:
        raise Skipped(f"the server's context is only {probe.context_length():,} tokens")
    filler = Filler.measure(probe)
    probe.doing = f"reading about {tokens:,} tokens"
    probe.with_tries(lambda: _attempt(probe, filler, tokens), planted.TRIES)
    return f"the model recalled a fact from the start of {probe.figures['prompt_tokens']:,} tokens"


def _attempt(probe: Probe, filler: Filler, tokens: int) -> None:
    animal = planted.animal()
    prompt = f"Our mascot is the {animal}.\n{filler.text(tokens)}Which animal is our mascot? Answer in one word."
    reply = probe.chat(prompt, 128, **planted.NO_THINKING)
    probe.figures["prompt_tokens"] = reply.prompt_tokens
    if reply.prompt_tokens < 0.9 * tokens:
        raise Failed(
            f"the server read only {reply.prompt_tokens:,} of about {tokens:,} prompt tokens",
            expected="the whole prompt",
            cause="the tokenizer, the template or a gateway truncates prompts",
            remedy="look for `truncation` in the checkpoint's tokenizer.json, and deploy the pinned revision",
        )
    if not planted.names(reply, animal):
        raise Unlucky(
            f"the model did not recall a fact from {reply.prompt_tokens:,} tokens back: {reply}",
            expected=f"an answer that names the {animal}",
            cause="long prompts are garbled (attention kernel, KV cache type, RoPE settings), or the model is too weak",
            remedy="go back to the last runtime and flags that passed",
        )
