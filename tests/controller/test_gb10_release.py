"""As much of the GB10's release as can be tried without one."""

import hashlib
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
import requests
from packaging import tags
from packaging.utils import parse_wheel_filename

from roles.plan import make_plan
from sparkwright import KIT, inventory, locks, release, serve
from sparkwright.platforms import CPU
from sparkwright.settings import Settings
from tests.support.vllm import runtime_python

CHECKPOINT = {"path": "/weights", "weight_bytes": 1, "kv_values_per_token": 1}


def test_the_published_flags_and_environment():
    arguments = serve.arguments(Settings(), "/weights")
    assert {
        ("--reasoning-parser", "qwen3"),
        ("--tool-call-parser", "qwen3_xml"),
        ("--default-chat-template-kwargs", '{"reasoning_effort":"medium"}'),
        ("--speculative-config", '{"method":"mtp","num_speculative_tokens":3}'),
        ("--compilation-config", '{"cudagraph_capture_sizes":[1,2,4,8,16],"cudagraph_mode":"PIECEWISE"}'),
        ("--kv-cache-dtype", "fp8"),
        ("--host", "127.0.0.1"),
    } <= set(pairwise(arguments))
    assert "--trust-remote-code" not in arguments
    assert {"VLLM_USE_V2_MODEL_RUNNER": "0", "MAX_JOBS": "2"}.items() <= serve.environment(Settings()).items()


@pytest.mark.parametrize(("sequences", "sizes"), [(1, "[1]"), (6, "[1,2,4,6]"), (32, "[1,2,4,8,16,32]")])
def test_capture_sizes_reach_the_number_of_sequences(sequences, sizes):
    assert sizes in " ".join(serve.arguments(Settings(max_num_seqs=sequences), "/weights"))


def test_a_release_is_a_value():
    def release_id(runtime="a", checkpoint=CHECKPOINT, **settings):
        return release.build(Settings(**settings), runtime, checkpoint)[0]

    assert release_id() == release_id(port="8000", hf_token="other", keep_releases=5)
    others = [release_id("b"), release_id(checkpoint=CHECKPOINT | {"path": "/x"}), release_id(thinking_budget=5)]
    assert len({release_id(), release_id(extra_env={"A": "1"}), release_id(extra_env={"A": "2"}), *others}) == 6


def test_no_rehearsal_code_reaches_a_spark():
    assert not [name for name in release.build(Settings(), "a", CHECKPOINT)[1] if "sparkwright_cpu" in name]


def test_the_default_checkpoint_is_held_to_the_shipped_hashes():
    pinned = make_plan(inventory.target("one", [], [], {}, KIT), "aarch64").pinned_files
    generation_config = {"bos_token_id": 248044, "do_sample": True, "eos_token_id": [248046, 248044]}
    generation_config |= {"pad_token_id": 248044, "temperature": 1.0, "top_k": 20, "top_p": 0.95}
    text = json.dumps(generation_config | {"transformers_version": "5.14.1"}, indent=2) + "\n"
    assert pinned["generation_config.json"] == {"size": len(text), "sha256": hashlib.sha256(text.encode()).hexdigest()}
    assert len(pinned) == 11


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "settings", "complaint"),
    [
        ("Qwen3_5ForConditionalGeneration", {}, ""),
        ("Qwen3_5ForConditionalGeneration", {"cluster": "pair"}, ""),
        ("Qwen9ForCausalLM", {}, "does not know the architecture"),
        ("Qwen3_5ForConditionalGeneration", {"tool_parser": "qwen9"}, "no such parser: qwen9"),
    ],
)
def test_vllm_itself_accepts_the_gb10_command_line(tmp_path, architecture, settings, complaint):
    (tmp_path / "config.json").write_text(json.dumps({"architectures": [architecture]}))
    nodes = [serve.Node("192.0.2.1", "link", ["roce"])] * 2 if "cluster" in settings else []
    _, files = release.build(Settings(**settings), "a", CHECKPOINT | {"path": str(tmp_path)}, nodes)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    manifest = json.loads(files["manifest.json"])
    # vLLM's parser wants some platform, so lend it the CPU's.
    environment = os.environ | manifest["environment"] | {"PYTHONPATH": f"lib:{KIT / CPU.plugin}"}
    command = [runtime_python(), "-m", "dry_run", *manifest["arguments"]]
    command += manifest["nodes"]["worker"]["arguments"] if nodes else []
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == bool(complaint) and complaint in result.stderr, result.stderr


@pytest.mark.slow
def test_every_wheel_in_the_aarch64_locks_exists_for_python_3_12_with_its_hash():
    platforms = [f"manylinux_2_{minor}_aarch64" for minor in range(17, 40)] + ["manylinux2014_aarch64"]
    usable = {*tags.cpython_tags((3, 12), ["cp312"], platforms), *tags.compatible_tags((3, 12), "cp312", platforms)}
    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")

    def has_wheel(requirement):
        name, hashes = requirement.split("==")[0], re.findall(r"sha256:(\w+)", requirement)
        page = requests.get(f"{index}/{name}/", headers={"Accept": "application/vnd.pypi.simple.v1+json"}, timeout=120)
        wheels = [file["filename"] for file in page.json()["files"] if file["hashes"].get("sha256") in hashes]
        return any(parse_wheel_filename(wheel)[3] & usable for wheel in wheels if wheel.endswith(".whl"))

    text = "".join((locks.SHIPPED / name).read_text() for name in (locks.name("0.27.1", "aarch64"), "tools.txt"))
    requirements = text.replace("\\\n", "").splitlines()
    assert len(requirements) > 196 and "://" not in text
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(has_wheel, requirements))
    assert [each.split()[0] for each, exists in zip(requirements, found, strict=True) if not exists] == []
    assert not has_wheel(f"six==1.17.0 --hash=sha256:{'0' * 64}")
