"""What a server is for, and the routes and the smallest request of each task. The guard reads this file too."""

from typing import Any, Literal

Task = Literal["chat", "embed", "rerank"]

# Each stands for the routes below it too.
ROUTES: dict[Task, tuple[str, ...]] = {
    "chat": ("/v1/chat", "/v1/completions", "/v1/responses", "/v1/messages"),
    "embed": ("/v1/embeddings", "/v2/embed"),
    "rerank": ("/v1/rerank", "/v2/rerank", "/rerank", "/v1/score", "/score"),
}
# The route and the body, less its `model`, with which the host asks whether an engine still works.
PROBES: dict[Task, tuple[str, dict[str, Any]]] = {
    "chat": ("/v1/completions", {"prompt": "ping", "max_tokens": 1}),
    "embed": ("/v1/embeddings", {"input": "ping"}),
    "rerank": ("/v1/rerank", {"query": "ping", "documents": ["ping"]}),
}
# The door sets this header where it has chosen among several servers, and the client has named none.
SHARED_HEADER = "x-sparkwright-shared"


def of_route(path: str) -> Task | None:
    for task, routes in ROUTES.items():
        if any(path == route or path.startswith(f"{route}/") for route in routes):
            return task
    return None
