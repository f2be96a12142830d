"""Runs vLLM's own serving benchmark beside the active release, for `sparkwright bench`.

One process measures the whole grid, because importing vLLM takes longer than a small cell does.
"""

import json
import os
import secrets
import subprocess
import sys
from contextlib import redirect_stdout

from host.contract import paths
from host.contract.calls import BENCH_RESULT
from host.contract.errors import Problem
from host.contract.replies import Ending, News
from host.contract.wire import Json
from host.records import keys, releases
from host.records.progress import Progress
from host.server import engine
from host.system import systemd

UNIT = paths.BENCH_UNIT
progress = Progress("bench")


def start(cells: list[Json]) -> None:
    if systemd.is_busy(UNIT):
        raise Problem(f"A bench is already running here. Wait for it, or run `sudo systemctl stop {UNIT}` on the host.")
    progress.reset()
    in_unit = systemd.transient(UNIT, [f"StandardOutput=append:{progress.path}", "OOMScoreAdjust=1000"])
    subprocess.run([*in_unit, paths.PYTHON, "-I", sys.argv[0], "bench", json.dumps(cells)], check=True)


def watch(seen: int) -> News[Ending]:
    return progress.watch_unit(seen, UNIT, Ending)


def run(cells: str) -> None:
    served = releases.load(releases.current_id() or "")
    with served.python(sys.argv[0], "measure", served.id, cells) as process:
        for line in process.stdout or ():
            print(line if line.startswith(BENCH_RESULT) else served.redact(line), end="", flush=True)


def measure(release_id: str, cells: str) -> None:
    """Runs as the service's user, in its runtime."""
    served = releases.load(release_id)
    os.environ.update(OPENAI_API_KEY=keys.of_checks(served), no_proxy="*")

    from vllm.benchmarks import serve
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = FlexibleArgumentParser()
    serve.add_cli_args(parser)
    for cell in json.loads(cells):
        flags = {
            "base-url": served.url,
            "model": served.checkpoint.path,
            "served-model-name": served.model,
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
        before = _metrics(served)
        with redirect_stdout(None):
            found = serve.main(parser.parse_args([*arguments, "--ignore-eos", "--save-detailed", "--disable-tqdm"]))
        columns = zip(*(found[name] for name in ("input_lens", "output_lens", "ttfts", "itls", "errors")), strict=True)
        timings = [
            [prompt, output, first, sum(gaps), error.strip().rpartition("\n")[2]]
            for prompt, output, first, gaps, error in columns
        ]
        result = {"seconds": found["duration"], "timings": timings, "metrics": [before, _metrics(served)]}
        print(BENCH_RESULT + json.dumps(result), flush=True)


def _metrics(served: releases.Release) -> str:
    """vLLM's benchmark asks for these without the key, and so gets none."""
    lines = engine.request(served, "/metrics", timeout=30)[1].splitlines(keepends=True)
    return "".join(line for line in lines if line.startswith("vllm:") and "_total" in line)
