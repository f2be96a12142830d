"""Limits on a request to an embedder or a reranker, which brings many texts. It has not been validated yet."""

from typing import Any

from ..replying.refusals import bad_request
from .texts import measure

TEXTS = 1024  # vLLM 0.35.0's own limit. LangChain sends 1,000
CHARACTERS = 8 << 20
BATCHES = (
    "input",
    "inputs",
    "texts",
    "images",
    "documents",
    "items",
    "queries",
    "text_1",
    "text_2",
    "data_1",
    "data_2",
)
REPEATED = ("query", "queries", "text_1", "data_1", "instruction", "chat_template_kwargs")  # for each text


def check_batch(path: str, request: dict[str, Any], characters: int) -> None:
    if path == "/v1/embeddings" and _holds_token_ids(request.get("input")):
        raise bad_request(
            "`input` holds token ids. Those of another model's tokenizer would give wrong vectors, so send text. "
            "In LangChain, give OpenAIEmbeddings check_embedding_ctx_length=False. /pooling takes this model's own ids."
        )
    if request.get("padding") not in (None, "do_not_pad"):
        raise bad_request("`padding` is not accepted, as it makes each text as costly as the longest.")
    batches = [batch for name in BATCHES if isinstance(batch := request.get(name), list)]
    count = max((sum(type(item) is not int for item in batch) for batch in batches), default=0)
    if count > TEXTS:
        raise bad_request(f"The request holds {count:,} texts, and this server's limit is {TEXTS:,}. Split it.")
    repeated = {name: request[name] for name in REPEATED if name in request and not _is_one_each(request[name], count)}
    if (characters := characters + count * measure(repeated)[0]) > CHARACTERS:
        raise bad_request(
            f"The request has {characters:,} characters to read, and this server's limit is {CHARACTERS:,}. Split it."
        )


def _holds_token_ids(given: object) -> bool:
    first = given[0] if isinstance(given, list) and given else None
    return isinstance(first, int) or (isinstance(first, list) and _holds_token_ids(first))


def _is_one_each(value: object, count: int) -> bool:
    return isinstance(value, list) and len(value) == count
