"""The client setups of coding agents. Each names our model wherever the agent would pick one, and gives its limits."""

import json
import shlex
from dataclasses import dataclass

LONGEST_REPLY = 32000
# Clients' own timeouts suit a cloud. A Spark may take 50 minutes over the longest reply, after a wait in line.
REPLY_SECONDS = 7200
REPLY_MS = REPLY_SECONDS * 1000
SILENCE_MS = 1_800_000  # the most that Claude Code allows
EFFORTS = ("low", "medium", "high", "xhigh")
CLAUDE_MODELS = (
    "ANTHROPIC_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    *(f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("HAIKU", "SONNET", "OPUS", "FABLE")),
)
# Codex takes no model into its catalog without instructions.
CODEX_INSTRUCTIONS = (
    "You are a coding agent in the user's terminal. Read the code before you change it, follow AGENTS.md, "
    "and keep working with your tools until the task is done. Check your work by running it. "
    "Never undo changes that you did not make. End with a short account of what you did."
)


@dataclass(frozen=True)
class Served:
    base_url: str
    model: str
    context: int

    @property
    def longest_reply(self) -> int:
        """vLLM refuses a request unless its prompt and its max_tokens both fit."""
        return min(LONGEST_REPLY, self.context // 4)


def claude_code(served: Served) -> str:
    variables = [f'{name}="$SPARK_MODEL"' for name in CLAUDE_MODELS]
    variables += [
        "CLAUDE_CODE_SUBAGENT_MODEL_FORCE=1",  # also for a subagent whose file names a model in full
        f"CLAUDE_CODE_MAX_CONTEXT_TOKENS={served.context}",
        f"CLAUDE_CODE_MAX_OUTPUT_TOKENS={served.longest_reply}",
        f"API_TIMEOUT_MS={REPLY_MS}",
        f"CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS={SILENCE_MS}",
        f"CLAUDE_STREAM_IDLE_TIMEOUT_MS={SILENCE_MS}",
    ]
    return starting("claude", variables)


def codex(served: Served) -> str:
    entry = {
        "slug": served.model,
        "display_name": served.model,
        "context_window": served.context,
        "base_instructions": CODEX_INSTRUCTIONS,
        "shell_type": "unified_exec",
        "apply_patch_tool_type": "freeform",
        "supported_reasoning_levels": [{"effort": effort, "description": ""} for effort in EFFORTS],
        "truncation_policy": {"mode": "tokens", "limit": 10000},
        "experimental_supported_tools": [],
        "support_verbosity": False,
        "supported_in_api": True,
        "visibility": "list",
        "priority": 0,
    }
    profile = f"""\
model = {_json(served.model)}
model_provider = "spark"
model_catalog_json = "spark.models.json"
web_search = "disabled"
[model_providers.spark]
name = "spark"
base_url = {_json(served.base_url)}
env_key = "OPENAI_API_KEY"
stream_idle_timeout_ms = {SILENCE_MS}"""
    folder = '"${CODEX_HOME:-$HOME/.codex}"'
    return (
        f"mkdir -p {folder}\n"
        + _writing(f"{folder}/spark.models.json", _json({"models": [entry]}))
        + _writing(f"{folder}/spark.config.toml", profile)
        + "codex --profile spark"
    )


def qwen_code(served: Served) -> str:
    defaults = {"model": {"generationConfig": {"contextWindowSize": served.context}}}
    variables = [
        "QWEN_CODE_SYSTEM_DEFAULTS_PATH=~/.qwen/spark.json",
        f"QWEN_CODE_MAX_OUTPUT_TOKENS={served.longest_reply}",
        f"QWEN_CODE_API_TIMEOUT_MS={REPLY_MS}",
        f"QWEN_STREAM_MAX_LIFETIME_MS={REPLY_MS}",
        f"QWEN_STREAM_IDLE_TIMEOUT_MS={SILENCE_MS}",
    ]
    return (
        "mkdir -p ~/.qwen\n"
        + _writing("~/.qwen/spark.json", _json(defaults))
        + starting('qwen --auth-type openai --model "$SPARK_MODEL"', variables)
    )


def opencode(served: Served) -> str:
    timeouts = {"headerTimeout": SILENCE_MS, "chunkTimeout": SILENCE_MS}
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": served.base_url, "apiKey": "{env:OPENAI_API_KEY}"} | timeouts,
        "models": {served.model: {"limit": {"context": served.context, "output": served.longest_reply}}},
    }
    name = f"spark/{served.model}"
    config = {"model": name, "small_model": name, "provider": {"spark": provider}}
    return f"OPENCODE_CONFIG_CONTENT={shlex.quote(_json(config))} \\\n  opencode"


def aider(served: Served) -> str:
    limits = {"max_input_tokens": served.context - served.longest_reply, "max_output_tokens": served.longest_reply}
    metadata = {f"openai/{served.model}": limits | {"litellm_provider": "openai", "mode": "chat"}}
    return (
        _writing("~/.aider.spark.json", _json(metadata))
        + 'aider --openai-api-base "$OPENAI_BASE_URL" --model "openai/$SPARK_MODEL" \\\n'
        + f"  --model-metadata-file ~/.aider.spark.json --timeout {REPLY_SECONDS}"
    )


SETUPS = {"Claude Code": claude_code, "Codex": codex, "Qwen Code": qwen_code, "opencode": opencode, "Aider": aider}


def starting(command: str, variables: list[str]) -> str:
    pairs = (" ".join(variables[at : at + 2]) for at in range(0, len(variables), 2))
    return " \\\n  ".join([*pairs, command])


def _writing(path: str, text: str) -> str:
    return f"cat >{path} <<'END'\n{text}\nEND\n"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
