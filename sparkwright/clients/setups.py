"""Client setups: the shell lines with which each kind of client uses a server. The key is only in the environment."""

import json
import shlex

from sparkwright.clients import agents

CURL = """\
curl -s "$OPENAI_BASE_URL/chat/completions" -H 'Content-Type: application/json' -d {body} \\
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


def instructions(base_url: str, key: str, model: str, context: int) -> str:
    variables = {
        "OPENAI_BASE_URL": base_url,
        "OPENAI_API_KEY": key,
        "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": key,
        "SPARK_MODEL": model,
    }
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": "Hello"}]})
    served = agents.Served(base_url, model, context)
    setups = {
        "Paste these into the terminal where you work (bash or zsh)": "\n".join(
            f"export {name}={shlex.quote(value)}" for name, value in variables.items()
        ),
        "curl": CURL.format(body=shlex.quote(body)),
        "Python: pip install openai": OPENAI,
        "Python: pip install anthropic": ANTHROPIC,
        **{name: setup(served) for name, setup in agents.SETUPS.items()},
    }
    others = (
        '# Cline, Continue and others: choose "OpenAI compatible", with the URL, key and model above,\n'
        f"# a context of {context} tokens, replies of up to {served.longest_reply} "
        f"and a timeout of {agents.REPLY_SECONDS} seconds."
    )
    return "\n\n".join([*(f"# {name}\n{lines}" for name, lines in setups.items()), others])
