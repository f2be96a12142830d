"""Sees that a request gets no other model's answer. The door chooses a server, but reads only the start of a body."""

import json
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

from host.contract import tasks

from ..asgi import Headers, Scope, Send
from ..config import Config
from ..replying.refusals import RefusedError, clipped, send_json

USES = {"chat": "for chat", "embed": "for /v1/embeddings", "rerank": "for /v1/rerank"}


class Model(NamedTuple):
    """As host/server/listing.py writes it."""

    server: str
    name: str
    task: str
    context: int | None = None


class ElsewhereError(RefusedError):
    """Clients follow it with the same body, and with their key, since the host stays the same."""

    def __init__(self, scope: Scope, model: Model) -> None:
        query = b"?" + scope["query_string"] if scope["query_string"] else b""
        self._location = f"/{model.server}".encode() + scope["raw_path"] + query
        super().__init__(HTTPStatus.TEMPORARY_REDIRECT, f"{model.name} is at /{model.server}/v1. Send this there.")

    async def answer(self, scope: Scope, send: Send, headers: Headers | None = None) -> None:
        await super().answer(scope, send, [(b"location", self._location)])


class Directions:
    def __init__(self, config: Config, name: str, vllms_models: Any) -> None:
        self._own, self._file, self._vllms = Model(config.server, name, config.task), config.models_file, vllms_models

    def check(self, scope: Scope, request: dict[str, Any]) -> None:
        """Raises unless the request is this server's. vLLM's pooling routes would answer to any name."""
        wanted, task = request.get("model"), tasks.of_route(scope["path"])
        if (self._own.task == "chat" and not _is_shared(scope)) or wanted in tuple(self._vllms.lora_requests):
            return
        models = self._models() if _is_shared(scope) else [self._own]
        named = [model for model in models if model.name == wanted] if wanted else models
        able = [model for model in named if task in (None, model.task)]
        if wanted and task == "rerank":  # vLLM has an embedder rank by similarity
            able += [model for model in named if model.task == "embed"]
        if not able:
            raise _not_found(wanted, bool(named), models)
        if scope["path"].startswith(f"/{able[0].server}/"):  # the door has dropped that server, which is being removed
            raise _not_found(wanted, False, [model for model in models if model != able[0]])
        if able[0] != self._own:
            raise ElsewhereError(scope, able[0])

    def lists_all(self, scope: Scope) -> bool:
        return bool(scope["method"] == "GET" and scope["path"] == "/v1/models" and _is_shared(scope))

    async def list_all(self, scope: Scope, send: Send) -> None:
        own = (await self._vllms.show_available_models()).model_dump()["data"]
        entries: list[dict[str, Any]] = []
        for model in self._models():
            like_own = {name: own[0][name] for name in ("object", "created", "owned_by")}
            entries += own if model == self._own else [{"id": model.name, **like_own, "max_model_len": model.context}]
        await send_json(scope, send, HTTPStatus.OK, {"object": "list", "data": entries})

    def _models(self) -> list[Model]:
        """The main server's comes first. The file may lag behind for a moment, but this server knows its own."""
        by_server = {}
        with suppress(OSError, ValueError, LookupError, TypeError):
            by_server = {each["server"]: Model(**each) for each in json.loads(Path(self._file).read_bytes())["models"]}
        return list((by_server | {self._own.server: self._own}).values())


def _is_shared(scope: Scope) -> bool:
    return tasks.SHARED_HEADER.encode() in dict(scope["headers"])


def _not_found(wanted: object, exists: bool, models: list[Model]) -> RefusedError:
    fault = "No model here serves this route."
    if wanted:
        fault = f"The model `{clipped(str(wanted), 200)}` does not {'serve this route' if exists else 'exist'}."
    listed = ", ".join(f"`{model.name}` {USES.get(model.task, '')}" for model in models)
    return RefusedError(HTTPStatus.NOT_FOUND, f"{fault} There are: {listed}.", {"param": "model"})
