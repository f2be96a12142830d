"""Runs vLLM's own serving benchmark beside the active release, for `sparkwright bench`.

The controller copies this file to the host and calls `start`, then `watch`, as it calls the supervisor. One
process measures the whole grid, because importing vLLM takes longer than a small cell does.
"""

import json
import os
import secrets
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from host.supervisor import engine, paths, release, systemd
from host.supervisor.errors import Problem

UNIT = "sparkwright-bench.service"
SCRIPT = paths.RUN / "bench.py"
LOG = paths.RUN / "bench.log"
RESULT = "result: "
POLL_SECONDS = 10
Json = dict[str, Any]


def start(cells: list[Json]) -> None:
    """As a unit, so that stopping it leaves nothing behind."""
    if systemd.is_busy(UNIT):
        raise Problem(f"A bench is already running here. Wait for it, or run `sudo systemctl stop {UNIT}` on the host.")
    LOG.write_text("")
    properties = [f"StandardOutput=append:{LOG}", "OOMScoreAdjust=1000", f"Environment=PYTHONPATH={paths.PROGRAM}"]
    command = ["systemd-run", "--quiet", "--collect", f"--unit={UNIT}", *(f"--property={each}" for each in properties)]
    subprocess.run([*command, paths.PYTHON, SCRIPT, "supervise", json.dumps({"cells": cells})], check=True)


def watch(seen: int) -> Json:
    """The results after the first `seen`; waits a little for one. `ended` is the rest of the output, once over."""
    deadline = time.monotonic() + POLL_SECONDS
    while True:
        busy = systemd.is_busy(UNIT)  # before the lines, so that none is missed
        lines = LOG.read_text(errors="replace").split("\n")[:-1]
        results = [json.loads(line.removeprefix(RESULT)) for line in lines if line.startswith(RESULT)][seen:]
        if results or not busy or time.monotonic() > deadline:
            others = [line for line in lines if not line.startswith(RESULT)]
            return {"results": results, "ended": None if busy else others[-3:]}
        time.sleep(1)


def supervise(cells: list[Json]) -> None:
    served = release.load(release.current_id() or "")
    server = {"url": served.url, "model": served.model, "tokenizer": served.checkpoint["path"]}
    launch = f"import runpy, sys; sys.path.append('{paths.PROGRAM}'); runpy.run_path('{SCRIPT}', run_name='__main__')"
    with served.python("-c", launch, "measure", json.dumps({"cells": cells, **server})) as process:
        for line in process.stdout or ():
            print(line if line.startswith(RESULT) else served.redact(line), end="", flush=True)


def measure(cells: list[Json], url: str, model: str, tokenizer: str) -> None:
    """Runs as the service's user, in its runtime."""
    key = engine.first_key()
    os.environ.update(OPENAI_API_KEY=key, no_proxy="*")

    from vllm.benchmarks import serve
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = FlexibleArgumentParser()
    serve.add_cli_args(parser)
    for cell in cells:
        flags = {
            "base-url": url,
            "model": tokenizer,
            "served-model-name": model,
            "dataset-name": "random",
            "random-input-len": cell["prompt_tokens"],
            "random-output-len": cell["output_tokens"],
            "num-prompts": cell["requests"],
            "max-concurrency": cell["concurrency"],
            "temperature": 0,
            "seed": secrets.randbelow(2**31),
            "extra-body": json.dumps({"cache_salt": secrets.token_hex()}),  # no cell finds another's prompts cached
        }
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        before = _metrics(url, key)
        with redirect_stdout(None):
            found = serve.main(parser.parse_args([*arguments, "--ignore-eos", "--save-detailed", "--disable-tqdm"]))
        columns = zip(*(found[name] for name in ("input_lens", "output_lens", "ttfts", "itls", "errors")), strict=True)
        timings = [
            [prompt, output, first, sum(gaps), error.strip().rpartition("\n")[2]]
            for prompt, output, first, gaps, error in columns
        ]
        result = {"seconds": found["duration"], "timings": timings, "metrics": [before, _metrics(url, key)]}
        print(RESULT + json.dumps(result), flush=True)


def _metrics(url: str, key: str) -> str:
    """vLLM's benchmark asks for these without the key, and so gets none."""
    request = urllib.request.Request(f"{url}/metrics", headers={"Authorization": f"Bearer {key}"})
    try:
        with urllib.request.urlopen(request, timeout=30) as reply:
            return "".join(line for line in map(bytes.decode, reply) if line.startswith("vllm:") and "_total" in line)
    except OSError:
        return ""  # the cell's own requests say what is wrong


if __name__ == "__main__":
    commands: dict[str, Callable[..., object]] = {each.__name__: each for each in (start, watch, supervise, measure)}
    try:
        if sys.argv[2:]:
            commands[sys.argv[1]](**json.loads(sys.argv[2]))
        else:
            json.dump(commands[sys.argv[1]](**json.load(sys.stdin)), sys.stdout)
    except Problem as problem:
        sys.exit(f"sparkwright: {problem}")
