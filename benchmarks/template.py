"""Rendering grows linearly: ten times the input may cost at most twelve times as much."""

import argparse
import gc
import json
import sys
import time
from collections.abc import Callable
from typing import Any

from sparkwright.template.source import export
from tests.template.prompts import OFF, assistant, calling, tool, user
from tests.template.runtimes import RUNTIMES

LIMIT = 12
CODE = 'if a > b {\n\tlog.Print("é \\ ok")\n}\n'
Messages = list[dict[str, Any]]


def agent_loop(count: int) -> Messages:
    exchange = [
        user("Run the tests. " * 10),
        calling({"command": "go test ./...", "timeout": 60}, reasoning_content="First the tests. " * 20),
        tool(CODE * 20),
        assistant("<think>They pass.</think>" + "All is well. " * 20),
    ]
    return exchange * (count // len(exchange))


def code(size: int) -> str:
    return CODE * (size // len(CODE))


def many_values(size: int) -> dict[str, Any]:
    return {"rows": [{"id": 123456, "name": "a row of some fifty bytes"}] * (size // 50)}


# Each is built at its size and at a tenth of it.
WORKLOADS: dict[str, tuple[int, Callable[[int], Messages]]] = {
    "2,000 messages": (2_000, agent_loop),
    "1 MB argument": (10**6, lambda size: [calling({"text": code(size)})]),
    "1 MB argument, as a JSON string": (10**6, lambda size: [calling(json.dumps({"text": code(size)}))]),
    "1 MB of small values": (10**6, lambda size: [calling(many_values(size))]),
    "1 MB of small values, as a JSON string": (10**6, lambda size: [calling(json.dumps(many_values(size)))]),
    "1 MB message with a switch": (10**6, lambda size: [user(code(size) + OFF)]),
    "1 MB of reasoning in content": (10**6, lambda size: [assistant(code(size) + "</think>\nDone.")]),
}


def measure(render: Callable[[Any], str], clock: Callable[[], float], inputs: list[Messages]) -> list[float]:
    """Seconds for one render of the small and the large input: the round of median ratio.

    The two halves of a round run back to back, so a machine whose speed drifts slows both alike.
    """

    def seconds(messages: Messages, times: int) -> float:
        gc.collect()
        start = clock()
        # Keeping the prompts makes both sizes touch the same amount of fresh memory.
        _prompts = [render({"messages": messages, "add_generation_prompt": True}) for _ in range(times)]
        return (clock() - start) / times

    rounds: list[list[float]] = []
    deadline = time.monotonic() + 3
    while len(rounds) < 5 or time.monotonic() < deadline:
        rounds.append([seconds(inputs[0], 10), seconds(inputs[1], 1)])
    return sorted(rounds, key=lambda pair: pair[1] / pair[0])[len(rounds) // 2]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", choices=RUNTIMES, default="jinja2", help="default: jinja2, which vLLM uses")
    runtime = parser.parse_args().runtime
    # CPU time is steadier on a busy machine, but sees only this process.
    clock = time.process_time if runtime in ("jinja2", "minijinja") else time.perf_counter

    print(f"{runtime:40}{'a tenth':>12}{'full':>12}{'ratio':>8}")
    worst = 0.0
    with RUNTIMES[runtime](export()) as render:
        for name, (size, build) in WORKLOADS.items():
            small, large = measure(render, clock, [build(size // 10), build(size)])
            ratio = large / small
            print(f"{name:40}{small * 1000:9.2f} ms{large * 1000:9.2f} ms{ratio:8.1f}", flush=True)
            worst = max(worst, ratio)
    print(f"worst ratio {worst:.1f}, limit {LIMIT}")
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
