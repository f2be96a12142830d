"""One long prompt, so that the kernels for large batches are compiled before a user has to wait for them."""

from ..filler import Filler, fitting, tokens_read
from ..probe import Probe

PROMPT_TOKENS = 26_000


def run(probe: Probe) -> str:
    tokens = fitting(probe, PROMPT_TOKENS)
    prompt = Filler.measure(probe, tokens).text(tokens) + "What is on the shelves?"
    probe.doing = f"reading about {tokens:,} tokens"
    probe.figures["prompt_tokens"] = read = tokens_read(probe, prompt, 16)
    return f"the server read a prompt of {read:,} tokens"
