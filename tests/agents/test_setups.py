"""A model's name is the user's text, and passes through the shell, JSON and TOML unchanged."""

import json
import re
import subprocess
import tomllib

import pytest

from host.contract.servers import Server
from sparkwright.clients.setups import Offer, instructions

KEY = "sk-not-in-any-file"


def test_curl_is_not_silent_about_a_refused_connection_or_certificate():
    assert "\ncurl -sS " in instructions("http://h/v1", KEY, "model", 4096)


@pytest.mark.parametrize("model", ["Qwen/Qwen3.8-27B", 'it\'s "$HOME" `id` {0} \\ é'])
def test_the_agents_setups_hold_the_models_name_and_no_key(model, tmp_path):
    variables, _curl, _openai, _anthropic, *setups = instructions("http://h/v1", KEY, model, 4096).split("\n\n")
    programs = 'claude() { :; }; codex() { :; }; qwen() { :; }; aider() { :; }; opencode() { printenv "$CONFIG"; }'
    programs += "; open-webui() { :; }"
    environment = {"HOME": tmp_path, "PATH": "/usr/bin:/bin", "CONFIG": "OPENCODE_CONFIG_CONTENT"}
    printed = subprocess.check_output(["bash", "-ec", "\n".join([programs, variables, *setups])], env=environment)
    files = {file.name: file.read_text() for file in tmp_path.rglob("*") if file.is_file()}

    assert json.loads(printed)["provider"]["spark"]["models"] == {model: {"limit": {"context": 4096, "output": 1024}}}
    assert tomllib.loads(files["spark.config.toml"])["model"] == model
    assert json.loads(files["spark.models.json"])["models"][0]["slug"] == model
    assert json.loads(files[".aider.spark.json"])[f"openai/{model}"]["max_input_tokens"] == 3072
    assert KEY not in "".join([printed.decode(), *files.values()])


@pytest.mark.parametrize("embedder", [None, "it's `small`"])
def test_open_webui_gets_the_models_by_task_and_the_key_in_no_argument(embedder, tmp_path):
    offered = [Offer(Server("second"), 'a "$second" one', "chat"), Offer(Server("sorter"), "a sorter", "rerank")]
    offered += [Offer(Server("embedder"), embedder, "embed")] if embedder else []
    variables, *setups = instructions("http://h/v1", KEY, "model", 4096, offered).split("\n\n")
    (setup,) = [lines for lines in setups if lines.startswith("# Open WebUI")]
    script = "\n".join(['open-webui() { echo "$@"; env; }', variables, setup])
    printed = subprocess.check_output(["bash", "-ec", script], env={"HOME": tmp_path, "PATH": "/usr/bin:/bin"})
    arguments, *lines = printed.decode().splitlines()
    environment = dict(line.split("=", 1) for line in lines)

    assert arguments == "serve --host 127.0.0.1 --port 3000" and KEY not in setup
    assert json.loads(environment["OPENAI_API_CONFIGS"])["0"]["model_ids"] == ["model", 'a "$second" one']
    assert environment["RAG_EMBEDDING_MODEL"] == (embedder or "")
    if embedder:  # its own default is OpenAI's address
        assert (environment["RAG_OPENAI_API_BASE_URL"], environment["RAG_OPENAI_API_KEY"]) == ("http://h/v1", KEY)


@pytest.mark.parametrize(
    ("client", "for_a_reply", "for_silence"),
    [
        ("Python: pip install openai", ["timeout"], []),
        ("Python: pip install anthropic", ["timeout"], []),
        ("Claude Code", ["API_TIMEOUT_MS"], ["CLAUDE_STREAM_IDLE_TIMEOUT_MS", "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS"]),
        ("Codex", [], ["stream_idle_timeout_ms"]),
        ("Qwen Code", ["QWEN_CODE_API_TIMEOUT_MS", "QWEN_STREAM_MAX_LIFETIME_MS"], ["QWEN_STREAM_IDLE_TIMEOUT_MS"]),
        ("opencode", [], ["headerTimeout", "chunkTimeout"]),
        ("Aider", ["timeout"], []),
    ],
)
def test_each_setup_waits_as_long_as_a_spark_may_take(client, for_a_reply, for_silence):
    setups = instructions("http://h/v1", KEY, "model", 262144).split("\n\n")
    (setup,) = [lines for lines in setups if lines.startswith(f"# {client}\n")]
    reading, writing = 2 * 150, 32000 / 11  # seconds for a full context and the longest reply, by published speeds

    def seconds(name):
        return int(re.search(rf"{name}\W+(\d+)", setup)[1]) / (1 if name == "timeout" else 1000)

    assert all(seconds(name) > reading + writing for name in for_a_reply)
    assert all(seconds(name) > 2 * reading for name in for_silence)
