"""Asks an embedder for vectors, or a reranker for scores."""

import math
from collections.abc import Sequence

from .outcome import Json
from .probe import Probe
from .replies import body_of, shaped_as

Vector = Sequence[float]
EMBED, RERANK = "/v1/embeddings", "/v1/rerank"


def request(probe: Probe, text: str) -> tuple[str, Json]:
    """The route and body with which this server reads one text."""
    if probe.endpoint.task == "embed":
        return EMBED, {"model": probe.model, "input": text}
    return RERANK, {"model": probe.model, "query": "What?", "documents": [text]}


def tokens_read(probe: Probe, text: str, patience: float = 0) -> int:
    exchange = probe.send(*request(probe, text), patience=patience)
    body = body_of(exchange)
    with shaped_as("a vector or a score, with its usage", exchange):
        (_,) = body.get("data") or body["results"]
        return int((body.get("usage") or {}).get("total_tokens") or 0)


def vectors(probe: Probe, texts: Sequence[str]) -> list[Vector]:
    exchange = probe.send(EMBED, {"model": probe.model, "input": texts})
    body = body_of(exchange)
    with shaped_as("one vector of finite numbers for each text", exchange):
        found = {entry["index"]: [_finite(number) for number in entry["embedding"]] for entry in body["data"]}
        return [found[index] for index in range(len(texts))]


def scores(probe: Probe, query: str, documents: Sequence[str]) -> list[float]:
    """In the order of the documents."""
    exchange = probe.send(RERANK, {"model": probe.model, "query": query, "documents": documents})
    body = body_of(exchange)
    with shaped_as("one finite score for each document", exchange):
        found = {entry["index"]: _finite(entry["relevance_score"]) for entry in body["results"]}
        return [found[index] for index in range(len(documents))]


def cosine(one: Vector, other: Vector) -> float:
    """0 for vectors that cannot be compared."""
    lengths = math.hypot(*one) * math.hypot(*other)
    if len(one) != len(other) or not lengths:
        return 0
    return sum(a * b for a, b in zip(one, other, strict=True)) / lengths


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise ValueError(number)
    return number
