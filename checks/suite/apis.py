"""OpenAI's Responses API and Anthropic's Messages API answer too, streamed and not, at the effort agents send."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

from .. import planted, threads
from ..events import events_of
from ..outcome import USE_OUR_TEMPLATE, Failed, Json, Skipped, Unlucky
from ..probe import Probe
from ..replies import NO_SUCH_ROUTE, body_of, shaped_as

QUESTION = "What is the capital of France? Answer in one sentence."
MAX_TOKENS = 512


@dataclass(frozen=True)
class Api:
    path: str
    request: Json
    texts: Callable[[Json], list[str]]
    streamed_text: Callable[[Json], str]
    last_events: tuple[str, ...]


APIS = (
    Api(
        "/v1/responses",
        {"input": QUESTION, "max_output_tokens": MAX_TOKENS, "reasoning": {"effort": "high"}, "store": False},
        lambda body: [part["text"] for item in body["output"] if item["type"] == "message" for part in item["content"]],
        lambda event: event["delta"] if event["type"] == "response.output_text.delta" else "",
        ("response.completed", "response.incomplete"),
    ),
    Api(
        "/v1/messages",
        {
            "messages": [{"role": "user", "content": QUESTION}],
            "max_tokens": MAX_TOKENS,
            "output_config": {"effort": "high"},
        },
        lambda body: [block["text"] for block in body["content"] if block["type"] == "text"],
        lambda event: event["delta"].get("text", "") if event["type"] == "content_block_delta" else "",
        ("message_stop",),
    ),
)


def run(probe: Probe) -> str:
    def offered(case: tuple[Api, bool]) -> bool:
        return probe.with_tries(partial(_attempt, probe, *case), planted.TRIES, _label(*case))

    cases = list(product(APIS, (False, True)))
    absent = {api.path for (api, _), found in zip(cases, threads.each(offered, cases), strict=True) if not found}
    probe.figures["routes"] = present = [api.path for api in APIS if api.path not in absent]
    if not present:
        probe.chat(QUESTION, 1)  # an unknown model gets 404 too
        raise Skipped("the server offers neither /v1/responses nor /v1/messages")
    return f"answers, streamed and not, from {' and '.join(present)}" + "".join(f"; no {path} here" for path in absent)


def _label(api: Api, stream: bool) -> str:
    return f"{api.path}, streamed," if stream else api.path


def _attempt(probe: Probe, api: Api, stream: bool) -> bool:
    exchange = probe.send(api.path, {"model": probe.model, "stream": stream, **api.request})
    if exchange.status in NO_SUCH_ROUTE:
        return False
    if probe.rejected(exchange):
        raise Failed(
            f"{_label(api, stream)} got HTTP {exchange.status} at effort high: {exchange.complaint}",
            expected="HTTP 200",
            cause="the chat template raises on the effort that coding agents send, as Qwen3.8's first one does",
            remedy=USE_OUR_TEMPLATE,
        )
    with shaped_as(f"a whole reply in the form of {api.path}", exchange):
        if stream:
            events = [event for _, event in events_of(exchange) if event is not None]
            text = "".join(map(api.streamed_text, events))
            if events[-1]["type"] not in api.last_events:
                raise ValueError
        else:
            text = "".join(api.texts(body_of(exchange)))
    if not text.strip():
        raise Unlucky(
            f"{_label(api, stream)} gave no answer within {MAX_TOKENS} tokens",
            expected="text after the reasoning",
            cause="nothing limits thinking on this route: vLLM ignores its budget fields",
            remedy="serve with the answer guard",
        )
    return True
