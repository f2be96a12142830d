"""The least that any chat model must do: read a question, answer it rightly, and end its turn."""

from .. import planted
from ..outcome import Unlucky, quote
from ..probe import Probe
from ..replies import Completion

QUESTION = "Our mascot is the {}. Which animal is our mascot? Answer in one sentence."
MAX_TOKENS = 2048  # with room to think first
TEMPERATURE = 0.3  # the smallest models wander off at 1, and those that think can loop at 0
TRIES = 5


def run(probe: Probe) -> str:
    reply = probe.with_tries(lambda: _attempt(probe), TRIES)
    return f"the model answered a question about its prompt with {quote(reply.content, 80)}"


def _attempt(probe: Probe) -> Completion:
    animal, context = planted.animal(), probe.context_length()
    max_tokens = min(MAX_TOKENS, context // 2) if context else MAX_TOKENS
    reply = probe.chat(QUESTION.format(animal), max_tokens, temperature=TEMPERATURE)
    probe.figures |= reply.figures
    if reply.finish_reason != "stop":
        raise Unlucky(
            f"the model did not end its turn within {max_tokens:,} tokens: {reply}",
            expected="one sentence, and finish_reason 'stop'",
            cause="it is no chat model, the template is another model's, or nothing limits its thinking",
            remedy="serve a chat model with its own template; if it thinks, give it a reasoning parser and a budget",
        )
    if not planted.names(reply, animal):
        raise Unlucky(
            f"the model did not answer the question: {reply}",
            expected=f"an answer that names the {animal}, as the question does",
            cause="the template is another model's, or the weights or the cache's type do not suit these kernels",
            remedy="serve the model with its own template, and with vLLM's own choice of kernels",
        )
    return reply
