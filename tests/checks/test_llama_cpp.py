"""The checks against another engine: llama.cpp's server, with the stand-in converted to GGUF."""

import json
import subprocess
import time
from contextlib import contextmanager

import gguf
import pytest
from safetensors.numpy import load_file

from checks import NAMES
from sparkwright import KIT
from tests.support.programs import from_conda_forge
from tests.support.vllm import free_port, make_standin

pytestmark = pytest.mark.slow


def write_gguf(model, path):
    config = json.loads((model / "config.json").read_text())
    tokenizer = json.loads((model / "tokenizer.json").read_text())
    writer = gguf.GGUFWriter(path, "qwen3")
    writer.add_block_count(1)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(1e-6)

    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.USER_DEFINED}
    added = {token["content"]: kinds[token["special"]] for token in tokenizer["added_tokens"]}
    tokens = list(tokenizer["model"]["vocab"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(tokens)
    writer.add_token_types([added.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_bos_token_id(tokens.index("<|endoftext|>"))
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, 1)
    for name, tensor in load_file(model / "model.safetensors").items():
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(model, check):
    program, port = from_conda_forge("llama.cpp-9222", "llama.cpp=9222=cpu*") / "llama-server", free_port()
    command = [program, "-m", model, "--host", "127.0.0.1", "--port", str(port), "--offline", "--threads", "1"]
    command += ["--jinja", "--chat-template-file", KIT / "files/chat_template.jinja", "--api-key", "llamas-own-key"]
    command += ["--ctx-size", "16384", "--parallel", "2", "--reasoning-budget", "16"]
    server, url = subprocess.Popen(command, stderr=subprocess.DEVNULL), f"http://127.0.0.1:{port}"
    try:
        deadline = time.monotonic() + 120
        while (run := check(url, "--only", "health")).status:
            assert server.poll() is None and time.monotonic() < deadline, run.out
            time.sleep(0.2)
        yield url
    finally:
        server.kill()
        server.wait()


def test_checks_pass_or_say_what_llama_cpp_lacks(check, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "llamas-own-key")
    write_gguf(make_standin(tmp_path / "model"), tmp_path / "model.gguf")
    names = [name for name in NAMES if name != "go_build"]
    with llama_server(tmp_path / "model.gguf", check) as url:
        run = check(url, "--only", ",".join(names))
    lacks = {"efforts": "ignores reasoning_effort", "budget": "no budget was seen to bind", "vision": "takes no images"}
    lacks["drafts"] = "makes no drafts"
    assert run.statuses == dict.fromkeys(names, "pass") | dict.fromkeys(lacks, "skip"), run.out
    assert all(reason in run[name]["detail"] for name, reason in lacks.items())
