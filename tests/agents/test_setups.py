"""A model's name is the user's text, and passes through the shell, JSON and TOML unchanged."""

import json
import subprocess
import tomllib

import pytest

from sparkwright.pages import clients

KEY = "sk-not-in-any-file"


@pytest.mark.parametrize("model", ["Qwen/Qwen3.8-27B", 'it\'s "$HOME" `id` {0} \\ é'])
def test_the_agents_setups_hold_the_models_name_and_no_key(model, tmp_path):
    variables, _curl, _openai, _anthropic, *setups = clients.instructions("http://h/v1", KEY, model, 4096).split("\n\n")
    programs = 'claude() { :; }; codex() { :; }; qwen() { :; }; aider() { :; }; opencode() { printenv "$CONFIG"; }'
    environment = {"HOME": tmp_path, "PATH": "/usr/bin:/bin", "CONFIG": "OPENCODE_CONFIG_CONTENT"}
    printed = subprocess.check_output(["bash", "-ec", "\n".join([programs, variables, *setups])], env=environment)
    files = {file.name: file.read_text() for file in tmp_path.rglob("*") if file.is_file()}

    assert json.loads(printed)["provider"]["spark"]["models"] == {model: {"limit": {"context": 4096, "output": 1024}}}
    assert tomllib.loads(files["spark.config.toml"])["model"] == model
    assert json.loads(files["spark.models.json"])["models"][0]["slug"] == model
    assert json.loads(files[".aider.spark.json"])[f"openai/{model}"]["max_input_tokens"] == 3072
    assert KEY not in "".join([printed.decode(), *files.values()])
