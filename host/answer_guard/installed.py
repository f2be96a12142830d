"""The vLLM that is installed: what is known of its version, and where it keeps the names that have moved."""

from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from typing import Any

from host.contract import versions


@cache
def vllm() -> versions.Vllm:
    return versions.of(metadata.version("vllm"))


def home_of(name: str) -> Any:
    """The module that holds it. An untested version may have made some of the moves and not others."""
    for home in versions.HOMES[name]:
        with suppress(ModuleNotFoundError):
            if hasattr(module := import_module(home), name):
                return module
    raise ImportError(f"{name} is in none of {', '.join(versions.HOMES[name])}")
