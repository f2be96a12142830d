"""Edits requests that vLLM would refuse or misread."""

from typing import Any

from host.contract.tasks import of_route

from .. import backports, installed
from ..admitting.conversations import conversations
from ..config import Config
from .guided import honour_guided_fields
from .images import add_missing_detail, fit_images
from .items import mend_items


def mend(path: str, request: dict[str, Any], config: Config) -> bool:
    """Edit the request in place, and say whether it changed. It has not been validated yet."""
    changed = path.endswith("/v1/responses") and mend_items(request, installed.vllm().reads_tool_search)
    changed |= of_route(path) == "rerank" and _drop_nulls(request)
    changed |= backports.mend(path, request, installed.vllm())
    changed |= honour_guided_fields(path, request)
    for conversation in conversations(path, request):
        changed |= add_missing_detail(conversation)
        if fit_images(conversation, config.max_images):
            from ..metrics import count  # here, since only a server has its library

            count("images")
            changed = True
    return changed


def _drop_nulls(request: dict[str, Any]) -> bool:
    """Cohere's client sends null for an option that is not set, and vLLM wants a number there."""
    unset = [name for name, value in request.items() if value is None]
    for name in unset:
        del request[name]
    return bool(unset)
