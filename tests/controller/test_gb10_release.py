"""The GB10's release as text. tests/twin has vLLM read it."""

import hashlib
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest
import requests
from packaging import tags
from packaging.utils import parse_wheel_filename

from host.contract.manifest import Checkpoint
from sparkwright import release
from sparkwright.release import locks, serve, sources
from sparkwright.settings import Settings

CHECKPOINT = Checkpoint("me/model", None, "/weights", {}, 1)


def test_the_published_flags_and_environment():
    arguments = serve.arguments(Settings(), "/weights")
    assert {
        ("--reasoning-parser", "qwen3"),
        ("--tool-call-parser", "qwen3_xml"),
        ("--default-chat-template-kwargs", '{"reasoning_effort":"medium"}'),
        ("--speculative-config", '{"method":"mtp","num_speculative_tokens":3}'),
        ("--compilation-config", '{"cudagraph_mode":"PIECEWISE"}'),
        ("--kv-cache-dtype", "fp8"),
    } <= set(pairwise(arguments))
    assert "--trust-remote-code" not in arguments
    assert {"VLLM_USE_V2_MODEL_RUNNER": "0", "MAX_JOBS": "2"}.items() <= serve.environment(Settings()).items()


@pytest.mark.parametrize(
    ("settings", "turned_off"),
    [
        ({}, True),
        ({"prefix_caching": False}, False),
        ({"speculative_tokens": 0}, False),
        ({"speculative_method": "ngram"}, False),
    ],
)
def test_asynchronous_scheduling_is_off_only_where_it_races(settings, turned_off):
    assert ("--no-async-scheduling" in serve.arguments(Settings(**settings), "/weights")) == turned_off


def test_a_release_is_a_value():
    def release_id(runtime="a", checkpoint=CHECKPOINT, **settings):
        return release.build(Settings(**settings), runtime, checkpoint).id

    assert release_id() == release_id(port="8000", hf_token="other", keep_releases=5)
    others = [release_id("b"), release_id(checkpoint=replace(CHECKPOINT, path="/x")), release_id(thinking_budget=5)]
    assert len({release_id(), release_id(extra_env={"A": "1"}), release_id(extra_env={"A": "2"}), *others}) == 6


def test_no_rehearsal_code_reaches_a_spark():
    assert not [name for name in release.build(Settings(), "a", CHECKPOINT).files if "sparkwright_cpu" in name]


def test_the_default_checkpoint_is_held_to_the_shipped_hashes():
    pinned = sources.model(Settings()).pinned
    generation_config = {"bos_token_id": 248044, "do_sample": True, "eos_token_id": [248046, 248044]}
    generation_config |= {"pad_token_id": 248044, "temperature": 1.0, "top_k": 20, "top_p": 0.95}
    text = json.dumps(generation_config | {"transformers_version": "5.14.1"}, indent=2) + "\n"
    assert pinned["generation_config.json"] == {"size": len(text), "sha256": hashlib.sha256(text.encode()).hexdigest()}
    assert len(pinned) == 11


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

    text = "".join(path.read_text() for path in [*locks.SHIPPED.glob("*-aarch64.txt"), locks.SHIPPED / "tools.txt"])
    requirements = sorted(set(text.replace("\\\n", "").splitlines()))
    assert len(requirements) > 196 and "://" not in text
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(has_wheel, requirements))
    assert [each.split()[0] for each, exists in zip(requirements, found, strict=True) if not exists] == []
    assert not has_wheel(f"six==1.17.0 --hash=sha256:{'0' * 64}")
