"""What each kind of client needs to use a server. The key and the model's name are read from the environment."""

import json
import shlex

RECIPES = """\
# curl
curl -s "$OPENAI_BASE_URL/chat/completions" -H 'Content-Type: application/json' -d {body} \\
  -H @- <<<"Authorization: Bearer $OPENAI_API_KEY"

# Python: pip install openai
python3 - <<'END'
import os, openai
question = [{{"role": "user", "content": "Hello"}}]
reply = openai.OpenAI().chat.completions.create(model=os.environ["SPARK_MODEL"], messages=question)
print(reply.choices[0].message.content)
END

# Python: pip install anthropic
python3 - <<'END'
import os, anthropic
question = [{{"role": "user", "content": "Hello"}}]
reply = anthropic.Anthropic().messages.create(model=os.environ["SPARK_MODEL"], max_tokens=2048, messages=question)
print(*(block.text for block in reply.content if block.type == "text"))
END

# Claude Code
ANTHROPIC_MODEL="$SPARK_MODEL" ANTHROPIC_DEFAULT_HAIKU_MODEL="$SPARK_MODEL" claude

# Codex
codex -m "$SPARK_MODEL" -c model_provider=spark -c model_providers.spark.name=spark \\
  -c model_providers.spark.base_url="$OPENAI_BASE_URL" -c model_providers.spark.env_key=OPENAI_API_KEY

# Aider
aider --openai-api-base "$OPENAI_BASE_URL" --model "openai/$SPARK_MODEL"

# Qwen Code
OPENAI_MODEL="$SPARK_MODEL" qwen

# Cline, Continue, OpenCode and others: choose "OpenAI compatible", with the URL, key and model above."""


def instructions(base_url: str, key: str, model: str) -> str:
    variables = {
        "OPENAI_BASE_URL": base_url,
        "OPENAI_API_KEY": key,
        "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": key,
        "SPARK_MODEL": model,
    }
    exports = "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": "Hello"}]})
    return f"# Paste these into another terminal (bash or zsh)\n{exports}\n\n{RECIPES.format(body=shlex.quote(body))}"
