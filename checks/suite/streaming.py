"""A streamed reply comes in pieces, keeps reasoning apart from the answer, and ends as clients expect."""

from .. import planted
from ..events import STREAMED, Stream, stream_of
from ..outcome import Failed, Unlucky
from ..probe import Probe

QUESTION = "What is the capital of France? Answer in one sentence."
MAX_TOKENS = 512
ONE_EVENT_TOKENS = 16  # speculative decoding can put this many into one event
SET_THE_PARSER = "serve with the model's --reasoning-parser (spark_reasoning_parser), which is qwen3 for Qwen"


def run(probe: Probe) -> str:
    stream = probe.with_tries(lambda: _attempt(probe), planted.TRIES)
    return (
        f"{stream.completion.completion_tokens} tokens came in {len(stream.token_times)} events, with usage and [DONE]"
    )


def _attempt(probe: Probe) -> Stream:
    stream = stream_of(probe.send_chat(QUESTION, MAX_TOKENS, **STREAMED))
    reply = stream.completion
    probe.figures |= reply.figures | {"events": len(stream.token_times)}
    ending = {"a finish_reason": reply.finish_reason, "usage": reply.completion_tokens, "[DONE]": stream.done}
    if missing := [name for name, seen in ending.items() if not seen]:
        raise Failed(
            f"the stream ended without {' or '.join(missing)}",
            expected="a finish_reason, usage as asked for in stream_options, then [DONE]",
            cause="a proxy cuts or rewrites the stream, or the server ignores stream_options",
            remedy="run this check on the server itself to tell which",
        )
    if len(stream.token_times) == 1 and reply.completion_tokens > ONE_EVENT_TOKENS:
        raise Failed(
            f"all {reply.completion_tokens} tokens came in one event",
            expected="tokens as they are generated",
            cause="a gateway gathers the whole reply before it sends any",
            remedy="turn buffering off in whatever stands before the server",
        )
    if "</think>" in reply.content or (reply.finish_reason == "length" and reply.answered and not reply.reasoning):
        raise Unlucky(
            f"reasoning seems to be streamed as content: {reply}",
            expected="reasoning in its own field, and one sentence of content",
            cause="the server has no reasoning parser",
            remedy=SET_THE_PARSER,
        )
    if not reply.answered:
        raise Unlucky(
            f"the stream held no answer: {reply}",
            expected="content after the reasoning",
            cause="nothing limits thinking, or the model ends its turn without an answer",
            remedy="serve with the answer guard",
        )
    return stream
