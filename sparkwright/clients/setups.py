"""Client setups: the shell lines with which each kind of client uses a server. The key is only in the environment."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from host.contract.replies import Status
from host.contract.servers import Server
from host.contract.tasks import Task
from sparkwright.clients import agents, open_webui

EXAMPLES: dict[Task, tuple[str, dict[str, object]]] = {
    "chat": ("chat/completions", {"messages": [{"role": "user", "content": "Hello"}]}),
    "embed": ("embeddings", {"input": ["Hello"]}),
    "rerank": ("rerank", {"query": "Which pet barks?", "documents": ["Cats purr.", "Dogs are loud."]}),
}
CURL = """\
curl -sS "$OPENAI_BASE_URL/{route}" -H 'Content-Type: application/json' -d {body} \\
  -H @- <<<"Authorization: Bearer $OPENAI_API_KEY\""""

OPENAI = f"""\
python3 - <<'END'
import os, openai
question = [{{"role": "user", "content": "Hello"}}]
client = openai.OpenAI(timeout={agents.REPLY_SECONDS})
reply = client.chat.completions.create(model=os.environ["SPARK_MODEL"], messages=question)
print(reply.choices[0].message.content)
END"""

ANTHROPIC = f"""\
python3 - <<'END'
import os, anthropic
question = [{{"role": "user", "content": "Hello"}}]
client = anthropic.Anthropic(timeout={agents.REPLY_SECONDS})
reply = client.messages.create(model=os.environ["SPARK_MODEL"], max_tokens=2048, messages=question)
print(*(block.text for block in reply.content if block.type == "text"))
END"""


class Offer(NamedTuple):
    """What one server serves."""

    server: Server
    model: str
    task: Task


def offers(statuses: Mapping[Server, Status]) -> list[Offer]:
    return [Offer(server, status.model, status.task) for server, status in statuses.items() if status.model]


def instructions(base_url: str, key: str, model: str, context: int, offered: Sequence[Offer] = ()) -> str:
    """The programs and agents are set up for the main server, if it chats. Each other server gets a line of curl."""
    variables = {
        "OPENAI_BASE_URL": base_url,
        "OPENAI_API_KEY": key,
        "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": key,
        "SPARK_MODEL": model,
    }
    exports = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    parts = ["\n".join(["# Paste these into the terminal where you work (bash or zsh)", *exports])]
    others = [offer for offer in offered if not (offer.server.is_main and offer.task == "chat")]
    for server, its_model, task in others:
        own_url = f"{base_url.removesuffix('/v1')}/{server.name}/v1"
        parts.append(
            f"# The server {server.name} ({task}), which also has {own_url} to itself\n{_curl(its_model, task)}"
        )
    if not any(offer.server.is_main for offer in others):
        parts += _for_chat(agents.Served(base_url, model, context), others)
    return "\n\n".join(parts)


def _curl(model: str, task: Task) -> str:
    route, example = EXAMPLES[task]
    return CURL.format(route=route, body=shlex.quote(json.dumps({"model": model, **example})))


def _for_chat(served: agents.Served, further: Sequence[Offer]) -> list[str]:
    chat_models = [served.model, *(offer.model for offer in further if offer.task == "chat")]
    embedder = next((offer.model for offer in further if offer.task == "embed"), None)
    setups = {
        "curl": _curl(served.model, "chat"),
        "Python: pip install openai": OPENAI,
        "Python: pip install anthropic": ANTHROPIC,
        **{name: setup(served) for name, setup in agents.SETUPS.items()},
        open_webui.TITLE: open_webui.setup(chat_models, embedder),
    }
    others = (
        '# Cline, Continue and others: choose "OpenAI compatible", with the URL, key and model above,\n'
        f"# a context of {served.context} tokens, replies of up to {served.longest_reply} "
        f"and a timeout of {agents.REPLY_SECONDS} seconds."
    )
    return [*(f"# {name}\n{lines}" for name, lines in setups.items()), others]
