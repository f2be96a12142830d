"""What a check works with: the endpoint under test, and its own notes on what happened."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .baseline import Baseline
from .outcome import Failed, Json, Unlucky
from .replies import Completion, body_of, completion_of, shaped_as
from .transport import Exchange, perform

T = TypeVar("T")
CHAT = "/v1/chat/completions"
LOOKUP_SECONDS = 30.0
GENERATION_SECONDS = 3600.0  # 26,000 tokens at 11 a second, a Spark without MTP, take 2,400


@dataclass
class Endpoint:
    """The server and what the user said about it. All checks of a run share one."""

    root: str
    key: str | None = field(repr=False)
    model: str | None
    timeout: float | None
    slots: threading.Semaphore
    baseline: Baseline | None = None
    task: str = "chat"
    go_answer: str = ""
    listing: list[Json] | None = None
    listing_lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class Probe:
    endpoint: Endpoint
    figures: Json = field(default_factory=dict)
    tries: list[str] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)
    evidence: Json = field(default_factory=dict)  # saved with the exchanges
    doing: str = ""

    def send(
        self, path: str, body: Json | None = None, *, headers: dict[str, str] | None = None, patience: float = 0
    ) -> Exchange:
        """POST the body, or GET without one. `headers` replace the key; --timeout overrides `patience`."""
        endpoint = self.endpoint
        if headers is None:
            headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        timeout = endpoint.timeout or patience or (LOOKUP_SECONDS if body is None else GENERATION_SECONDS)
        exchange = Exchange(endpoint.root + path, body, endpoint.key)
        with endpoint.slots:
            self.exchanges.append(exchange)
            perform(exchange, headers, timeout)
        return exchange

    def chat_body(self, messages: str | list[Json], max_tokens: int, **fields: Any) -> Json:
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        return {"model": self.model, "messages": messages, "max_tokens": max_tokens, **fields}

    def send_chat(self, messages: str | list[Json], max_tokens: int, **fields: Any) -> Exchange:
        return self.send(CHAT, self.chat_body(messages, max_tokens, **fields))

    def chat(self, messages: str | list[Json], max_tokens: int, **fields: Any) -> Completion:
        return completion_of(self.send_chat(messages, max_tokens, **fields))

    def rejected(self, exchange: Exchange) -> bool:
        """Whether the request failed for what it held. If a plain one now fails too, that failure is raised instead."""
        if exchange.status not in (400, 413, 422, 500):
            return False
        self.chat("Hello.", 1)
        return True

    def models(self) -> list[Json]:
        with self.endpoint.listing_lock:
            if self.endpoint.listing is None:
                exchange = self.send("/v1/models")
                body = body_of(exchange)
                with shaped_as("a list of at least one model", exchange):
                    listing = [{**model, "id": model["id"] + ""} for model in body["data"]]
                    first = listing[0]["id"]
                self.endpoint.listing, self.endpoint.model = listing, self.endpoint.model or first
            return self.endpoint.listing

    @property
    def model(self) -> str:
        return self.endpoint.model or str(self.models()[0]["id"])

    def context_length(self) -> int | None:
        """As /v1/models states it, in vLLM's spelling or llama.cpp's."""
        entry = next((model for model in self.models() if model["id"] == self.model), {})
        meta = entry.get("meta")
        length = entry.get("max_model_len") or (meta.get("n_ctx") if isinstance(meta, dict) else None)
        return length if isinstance(length, int) and length > 0 else None

    def with_tries(self, attempt: Callable[[], T], tries: int, label: str = "") -> T:
        """Repeat an attempt that fails by the model's choice, noting every try for the report."""
        number = 0
        while True:
            number += 1
            prefix = f"{label} try {number}".strip()
            try:
                outcome = attempt()
            except Failed as failure:
                self.tries.append(f"{prefix}: {failure.got}")
                if number == tries or not isinstance(failure, Unlucky):
                    raise
            else:
                self.tries.append(f"{prefix}: passed")
                return outcome
