"""The client setup of Open WebUI, a chat page that runs on the person's own machine."""

import json
import shlex

from sparkwright.clients.agents import starting

PORT = 3000
TITLE = f"Open WebUI: pip install open-webui, and then open http://127.0.0.1:{PORT}"


def setup(chat_models: list[str], embedder: str | None) -> str:
    variables = [
        'DATA_DIR="$PWD"',
        "ENABLE_PERSISTENT_CONFIG=false",  # or it would store the address and the key, and ignore later ones
        'OPENAI_API_BASE_URL="$OPENAI_BASE_URL"',
        # Otherwise it offers an embedder to chat with.
        f"OPENAI_API_CONFIGS={shlex.quote(json.dumps({'0': {'model_ids': chat_models}}, ensure_ascii=False))}",
        "OFFLINE_MODE=true",
        "ENABLE_OLLAMA_API=false",
        f"CORS_ALLOW_ORIGIN='http://127.0.0.1:{PORT};http://localhost:{PORT}'",
        *(_embedding_by(embedder) if embedder else ["BYPASS_EMBEDDING_AND_RETRIEVAL=true", "RAG_EMBEDDING_MODEL="]),
    ]
    start = starting(f"open-webui serve --host 127.0.0.1 --port {PORT}", variables)
    # It keeps the secret of its sessions in the folder from which it is started.
    return f"(umask 077 && mkdir -p ~/.open-webui-spark && cd ~/.open-webui-spark &&\n  {start})"


def _embedding_by(model: str) -> list[str]:
    return [
        "RAG_EMBEDDING_ENGINE=openai",
        f"RAG_EMBEDDING_MODEL={shlex.quote(model)}",
        'RAG_OPENAI_API_BASE_URL="$OPENAI_BASE_URL"',
        'RAG_OPENAI_API_KEY="$OPENAI_API_KEY"',
        "RAG_EMBEDDING_BATCH_SIZE=16",
        "ENABLE_ASYNC_EMBEDDING=false",  # or it sends all of a document's batches at once
    ]
