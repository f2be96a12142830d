"""Knows when the server has begun to stop. It keeps its port open while running requests end, but can start none."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from .refusals import RefusedError


class Shutdown:
    def __init__(self, engine: Any) -> None:
        self.has_begun = False
        self.listeners: list[Callable[[], None]] = []
        self._shut_engine_down = engine.shutdown
        engine.shutdown = self._begin

    def _begin(self, *args: Any, **kwargs: Any) -> None:
        """vLLM calls this on SIGTERM, and also on its way out after a death."""
        self.has_begun = True
        for listener in self.listeners:
            listener()
        self._shut_engine_down(*args, **kwargs)


def report_aborts(engine: Any) -> None:
    """A stopping engine aborts a request that it has just been sent, and vLLM would call that an empty answer."""
    from vllm.v1.engine import FinishReason

    process = engine.output_processor.process_outputs

    def process_with_aborts_as_errors(outputs: list[Any], *args: Any, **kwargs: Any) -> Any:
        for output in outputs:
            if output.finish_reason is FinishReason.ABORT:  # a client's own abort does not come this way
                output.finish_reason = FinishReason.ERROR
        return process(outputs, *args, **kwargs)

    engine.output_processor.process_outputs = process_with_aborts_as_errors


def try_again() -> RefusedError:
    return RefusedError(HTTPStatus.SERVICE_UNAVAILABLE, "This server is stopping or restarting. Try again later.")
