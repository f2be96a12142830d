"""Edits requests that vLLM would refuse or misread."""

from typing import Any

from .. import backports, installed
from ..config import Config
from ..conversations import conversations
from .images import add_missing_detail, fit_images


def mend(path: str, request: dict[str, Any], config: Config) -> bool:
    """Edit the request in place, and say whether it changed. It has not been validated yet."""
    changed = backports.mend(path, request, installed.vllm())
    for conversation in conversations(path, request):
        changed |= add_missing_detail(conversation)
        if fit_images(conversation, config.max_images):
            from ..metrics import count  # here, since only a server has its library

            count("images")
            changed = True
    return changed
