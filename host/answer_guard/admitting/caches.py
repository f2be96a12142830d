"""Keeps one key's requests from finding another's in vLLM's caches."""

import hashlib
from typing import Any

from ..config import expect
from ..exchange import current_exchange


def divide_prefix_cache(engine: Any) -> None:
    """Adds the key to each sequence's `cache_salt` on its way to the engine's process, where every route ends."""
    submit = engine.engine_core.add_request_async

    async def submit_salted(request: Any) -> None:
        exchange = current_exchange.get()
        own = hashlib.sha256(exchange.caller if exchange else b"").hexdigest()
        request.cache_salt = (request.cache_salt or "") + own  # last and of one length, so no client can forge it
        await submit(request)

    engine.engine_core.add_request_async = submit_salted


def ignore_media_uuids(renderer: Any) -> None:
    """vLLM would take a client's `uuid` for the image itself, in a cache that all clients share."""
    expect(hasattr(renderer, "_process_mm_uuids"), "its renderer identifies images in another way")
    process = renderer._process_mm_uuids

    def process_without_uuids(data: Any, items: Any, uuids: dict[str, list[Any]], request_id: str) -> Any:
        return process(data, items, {kind: [None] * len(each) for kind, each in uuids.items()}, request_id)

    renderer._process_mm_uuids = process_without_uuids
