"""Every `reasoning_effort` that clients send is accepted, and `none` turns thinking off."""

from .. import planted, threads
from ..outcome import USE_OUR_TEMPLATE, Failed, Skipped
from ..probe import Probe
from ..replies import completion_of

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
QUESTION = "What is the capital of France?"


def run(probe: Probe) -> str:
    sent = threads.each(lambda effort: probe.send_chat(QUESTION, 32, reasoning_effort=effort), EFFORTS)
    exchanges = dict(zip(EFFORTS, sent, strict=True))
    rejected = [effort for effort, exchange in exchanges.items() if probe.rejected(exchange)]
    probe.figures["rejected"] = rejected
    if rejected:
        first = exchanges[rejected[0]]
        raise Failed(
            f"reasoning_effort {', '.join(rejected)} rejected with HTTP {first.status}: {first.complaint}",
            expected=f"HTTP 200 for each of {', '.join(EFFORTS)}",
            cause="the chat template raises on efforts that it does not know, as Qwen3.8's own does",
            remedy=USE_OUR_TEMPLATE,
        )
    replies = {effort: completion_of(exchange) for effort, exchange in exchanges.items()}
    if replies["none"].reasoning.strip():
        if not probe.chat(QUESTION, 32, **planted.NO_THINKING).reasoning.strip():
            raise Skipped("the server ignores reasoning_effort: only chat_template_kwargs turns its thinking off")
        raise Failed(
            f"reasoning_effort none still brought reasoning: {replies['none']}",
            expected="an answer with no reasoning",
            cause="the chat template cannot turn thinking off",
            remedy=USE_OUR_TEMPLATE,
        )
    return f"all {len(EFFORTS)} efforts are accepted, and the effort `none` turns thinking off"
