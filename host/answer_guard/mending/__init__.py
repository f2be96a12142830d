"""Edits requests that vLLM would refuse or misread."""

from typing import Any

from ..config import Config


def mend(path: str, request: dict[str, Any], config: Config) -> bool:
    """Edit the request in place, and say whether it changed. It has not been validated yet."""
    if request.get("tools") != []:
        return False
    del request["tools"]
    return True
