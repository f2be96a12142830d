"""How fast requests past a limit are refused, and how time and memory grow below the limits."""

import json
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tests.guard.clients import TOOL_SCHEMA, call
from tests.guard.routes import CHAT, MESSAGES, RESPONSES, post
from tests.support.vllm import make_standin, serve

CONTEXT = 262_144
MOST_SECONDS, MOST_ERROR_BYTES = 1.0, 4096
MOST_GROWTH = 12.5  # for ten times the input, with a quarter to spare for noise
RUNS = 5
VALID, WRONG = {"role": "user", "content": "Hi"}, {"role": "user", "content": 5}
RENDER, COUNT = f"{CHAT}/render", f"{MESSAGES}/count_tokens"


def conversation(messages: int) -> list[dict[str, Any]]:
    return [{"role": "assistant" if number % 2 else "user", "content": "Hi"} for number in range(messages)]


def tools(count: int) -> list[dict[str, Any]]:
    return [{"type": "function", "function": {"name": f"t{n}", "parameters": TOOL_SCHEMA}} for n in range(count)]


REFUSED: dict[str, tuple[str, dict[str, Any]]] = {
    "20,000 wrong messages": (CHAT, {"messages": [WRONG] * 20_000}),
    "8,000 wrong messages": (CHAT, {"messages": [WRONG] * 8000}),
    "8,000 wrong items of a response": (RESPONSES, {"input": [WRONG] * 8000}),
    "40,000 valid messages": (CHAT, {"messages": [VALID] * 40_000}),
    "n: 16384": (CHAT, {"messages": [VALID], "n": 16384}),
    "60 MiB of empty objects": (CHAT, {"messages": [{}] * (15 << 20)}),
    "60 MiB of text": (MESSAGES, {"messages": [{"role": "user", "content": "a" * (60 << 20)}]}),
    "500,000 wrong token ids": ("/v1/completions", {"prompt": [0.5] * 500_000}),
}
# The route, the usual size, and the request of a given size. These routes do all of the work but the model's.
GROWN: dict[str, tuple[str, int, Callable[[int], dict[str, Any]]]] = {
    "messages": (RENDER, 800, lambda size: {"messages": conversation(size)}),
    "messages, Anthropic's API": (COUNT, 800, lambda size: {"messages": conversation(size)}),
    "wrong messages": (CHAT, 800, lambda size: {"messages": [WRONG] * size}),
    "parts": (RENDER, 1600, lambda size: {"messages": [VALID | {"content": [{"type": "text", "text": "a"}] * size}]}),
    "tools": (RENDER, 100, lambda size: {"messages": [VALID], "tools": tools(size)}),
    "characters": (RENDER, 25_000, lambda size: {"messages": [VALID | {"content": "a" * size}]}),
}


class Cost(NamedTuple):
    status: int
    reply_bytes: int
    seconds: float
    health_seconds: float  # the slowest /health meanwhile


def cost(server: Any, path: str, body: bytes) -> Cost:
    done = threading.Event()

    def slowest_health() -> float:
        waits = [0.0]
        while not done.wait(0.02):
            waits.append(call(server, "GET", "/health").elapsed.total_seconds())
        return max(waits)

    with ThreadPoolExecutor() as pool:
        health, start = pool.submit(slowest_health), time.perf_counter()
        reply = post(server, path, body)
        seconds = time.perf_counter() - start
        done.set()
    return Cost(reply.status_code, len(reply.content), seconds, health.result())


def body_of(server: Any, request: dict[str, Any]) -> bytes:
    return json.dumps({"model": server.model, "max_tokens": 1} | request).encode()


def metered(server: Any, path: str, body: bytes, meter: str) -> float:
    return float(post(server, path, body, headers={"x-meter": meter}).headers["x-reading"])


def growth_is_linear(server: Any) -> bool:
    print("| Input | Usual size | CPU ms | At ten times | MiB | At ten times | Slowest /health, ms |")
    print("|---" * 7 + "|")
    met = True
    for name, (path, size, request) in GROWN.items():
        bodies = [body_of(server, request(each)) for each in (size, 10 * size)]
        first = cost(server, path, bodies[1])
        runs = [[metered(server, path, body, "ms") for body in bodies] for _ in range(RUNS)]
        ms, tenfold_ms = map(statistics.mean, zip(*runs, strict=True))  # the mean counts garbage collection for both
        mib, tenfold_mib = (metered(server, path, body, "mib") for body in bodies)
        met &= first.status == (400 if "wrong" in name else 200)
        met &= max(tenfold_ms / ms, tenfold_mib / mib) <= MOST_GROWTH
        figures = f"{ms:.0f} | {tenfold_ms:.0f} | {mib:.1f} | {tenfold_mib:.1f} | {first.health_seconds * 1000:.0f}"
        print(f"| {name} | {size:,} | {figures} |")
    return met


def refusals_are_quick(server: Any) -> bool:
    print("\n| Request | Status | ms | Slowest /health, ms | Error, bytes |\n" + "|---" * 5 + "|")
    met = True
    for name, (path, request) in REFUSED.items():
        body = body_of(server, request)
        found = sorted((cost(server, path, body) for _ in range(RUNS)), key=lambda run: run.seconds)[RUNS // 2]
        met &= found.status == 400 and found.seconds <= MOST_SECONDS and found.reply_bytes <= MOST_ERROR_BYTES
        times = f"{found.seconds * 1000:.0f} | {found.health_seconds * 1000:.0f}"
        print(f"| {name} | {found.status} | {times} | {found.reply_bytes:,} |")
    return met


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        model = make_standin(Path(folder))
        config = model / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"max_position_embeddings": CONTEXT}))
        with serve(model, "--middleware", "benchmarks.meter.Meter", settings={"max_model_len": CONTEXT}) as server:
            targets = {
                "time and memory grow no faster than the input": growth_is_linear(server),
                "each refusal is short and takes under a second": refusals_are_quick(server),
            }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
