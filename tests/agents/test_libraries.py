"""The real libraries for building agents each finish a loop with a tool that ends in a structured answer."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.agents.script import REPORT, SIGN_ARGUMENTS
from tests.support.programs import from_npm, installed, node

pytestmark = [pytest.mark.slow, pytest.mark.faults]
HERE = Path(__file__).parent
PYDANTIC_AI = "2.85.0"
FINISHED = {"calls": [SIGN_ARGUMENTS], "report": REPORT}


def run(server, *command, **variables):
    env = {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": server.key, "PATH": os.defpath} | variables
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300, check=False)


def printed(ended):
    assert ended.returncode == 0, ended.stderr[-3000:]
    return json.loads(ended.stdout.splitlines()[-1])


@pytest.mark.parametrize("output", ["tool", "native"])
@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
def test_pydantic_ai(server, api, output):
    install = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable]
    folder = installed(f"pydantic-ai-{PYDANTIC_AI}", install, [f"pydantic-ai-slim[openai]=={PYDANTIC_AI}"])
    (packages,) = folder.glob("lib/*/site-packages")
    program = [sys.executable, "-S", "-P", HERE / "pydantic_ai_loop.py", api, output]
    assert printed(run(server, *program, PYTHONPATH=str(packages))) == FINISHED


@pytest.fixture
def ai_sdk(tmp_path):
    modules = from_npm("ai", "7.1.5", "@ai-sdk/openai@4.0.133", "zod@4.6.7").parent
    (tmp_path / "node_modules").symlink_to(modules)
    return node() / "node", shutil.copy(HERE / "ai_sdk_loop.mjs", tmp_path)


@pytest.mark.parametrize(("api", "store"), [("chat", "default"), ("responses", "false")])
def test_the_vercel_ai_sdk(server, ai_sdk, api, store):
    assert printed(run(server, *ai_sdk, api, store)) == FINISHED


def test_the_vercel_ai_sdk_is_told_to_store_nothing(server, ai_sdk):
    assert "Send `store: false`" in run(server, *ai_sdk, "responses", "default").stderr
