"""The layer between the door and vLLM, which sees the server start and each admitted request."""

from collections.abc import Awaitable, Callable

from ..door import Receive, Scope, Send


class Fairness:
    def __init__(self, app: Callable[[Scope, Receive, Send], Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)
