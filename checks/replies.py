"""Read a reply as a client would, and say what is wrong with one that cannot be read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from .outcome import READ_THE_LOG, Failed, Json, Unusable, quote
from .transport import Exchange

T = TypeVar("T")
REFUSED = (401, 403)
NO_SUCH_ROUTE = (404, 405, 501)


@dataclass(frozen=True)
class Completion:
    content: str
    reasoning: str
    tool_calls: list[Any]
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int

    @property
    def answered(self) -> bool:
        return bool(self.content.strip())

    @property
    def figures(self) -> Json:
        return {
            "finish_reason": self.finish_reason or None,
            "completion_tokens": self.completion_tokens,
            "reasoning_chars": len(self.reasoning),
            "content_chars": len(self.content),
        }

    def __str__(self) -> str:
        said = quote(self.content, 120) if self.answered else "no content"
        return f"{said} (finish_reason {quote(self.finish_reason)}, {len(self.reasoning):,} characters of reasoning)"


def optional(value: object, kind: type[T]) -> T:
    """A field that may be null or missing, which then reads as empty."""
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise TypeError(value)
    return value


def reasoning_of(message: Json) -> str:
    return optional(message.get("reasoning") or message.get("reasoning_content"), str)


@contextmanager
def shaped_as(what: str, exchange: Exchange) -> Iterator[None]:
    """Turn an error from a reply's unexpected structure into a failure that shows the reply."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise Failed(
            f"the reply to {exchange.label} is not {what}: {quote(exchange.safe_text)}",
            expected=what,
            cause="the server reports an error with status 200, or does not follow the API",
            remedy=f"check --url, then {READ_THE_LOG}",
        ) from None


def body_of(exchange: Exchange) -> Any:
    require_ok(exchange)
    try:
        return json.loads(exchange.text)
    except (ValueError, RecursionError):
        raise Failed(
            f"the reply to {exchange.label} is not JSON: {quote(exchange.safe_text)}",
            expected="a JSON body",
            cause="a proxy, a login page or another program answers at this address",
            remedy="point --url at the model server itself",
        ) from None


def completion_of(exchange: Exchange) -> Completion:
    body = body_of(exchange)
    with shaped_as("a chat completion", exchange):
        choice, usage = body["choices"][0], optional(body.get("usage"), dict)
        message = choice["message"]
        return Completion(
            content=optional(message.get("content"), str),
            reasoning=reasoning_of(message),
            tool_calls=optional(message.get("tool_calls"), list),
            finish_reason=optional(choice.get("finish_reason"), str),
            prompt_tokens=optional(usage.get("prompt_tokens"), int),
            completion_tokens=optional(usage.get("completion_tokens"), int),
        )


def require_ok(exchange: Exchange) -> None:
    status = exchange.status
    if status == 200:
        return
    kind = Failed
    if status in REFUSED:
        kind, cause = Unusable, "the key is wrong" if exchange.key else "the server needs a key and none was given"
        remedy = "put the server's key in OPENAI_API_KEY, or name its file with --api-key-file"
    elif status in NO_SUCH_ROUTE:
        cause, remedy = "the server has no such route or model", "check --url and --model"
    elif status < 400:
        cause, remedy = "the address redirects, and checks follow no redirect", "give the final address as --url"
    elif status in (429, 502, 503, 504):
        cause, remedy = "the server is starting, overloaded or down behind a proxy", "wait and try again"
    elif status >= 500:
        cause, remedy = "the server or its engine met an error", READ_THE_LOG
    elif any(words in exchange.text for words in ("context length", "context size", "max_model_len")):
        cause = "the server's context is too short for this request"
        remedy = "raise spark_max_model_len (vLLM's --max-model-len)"
    else:
        cause, remedy = "the server or its chat template rejects an ordinary request", READ_THE_LOG
    raise kind(
        f"HTTP {status} from {exchange.label}: {exchange.complaint}", expected="HTTP 200", cause=cause, remedy=remedy
    )
