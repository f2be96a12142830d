"""One long prompt, so that the kernels for large batches are compiled before a user has to wait for them."""

from ..filler import Filler, fitting
from ..probe import Probe

PROMPT_TOKENS = 26_000


def run(probe: Probe) -> str:
    tokens = fitting(probe, PROMPT_TOKENS)
    prompt = Filler.measure(probe, tokens).text(tokens) + "What is on the shelves?"
    probe.doing = f"reading about {tokens:,} tokens"
    reply = probe.chat(prompt, 16)
    probe.figures["prompt_tokens"] = reply.prompt_tokens
    return f"the server read a prompt of {reply.prompt_tokens:,} tokens"
