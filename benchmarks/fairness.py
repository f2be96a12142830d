"""A light user's time to first token beside another key's flood, on stock vLLM and with the guard's rule."""

import argparse
import random
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import requests

from tests.guard.clients import call, make_moody_standin
from tests.guard.crowd import await_engine, sent, with_another_key
from tests.guard.script import SETTINGS
from tests.support.vllm import serve

SLOTS, FLOOD, FLOOD_TOKENS, UNREAD_TOKENS = 16, 64, (64, 448), 5000
PATH = "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "Hello"}], "stream": True, "thinking_token_budget": -1}
MOST_WAIT = 0.5  # of stock's


def seconds_to_first_token(light: Any) -> float:
    url, headers = light.url + PATH, {"x-api-key": light.key}
    start = time.perf_counter()
    with requests.post(url, json=HELLO | {"max_tokens": 6}, headers=headers, stream=True, timeout=900) as reply:
        next(line for line in reply.iter_lines(chunk_size=None) if b'"reasoning":"' in line)
        return time.perf_counter() - start


def alone(server: Any, tries: int) -> list[float]:
    return [seconds_to_first_token(server) for _ in range(tries)]


def beside_a_flood(server: Any, tries: int) -> list[float]:
    """The flood reads its streams, and replaces each one that ends."""
    light, done, pauses = with_another_key(server), threading.Event(), random.Random(0)

    def flood(seed: int) -> None:
        lengths = random.Random(seed)
        while not done.is_set():
            call(server, "POST", PATH, json=HELLO | {"max_tokens": lengths.randint(*FLOOD_TOKENS)}).raise_for_status()

    waits = []
    with ThreadPoolExecutor(FLOOD) as pool:
        floods = pool.map(flood, range(FLOOD))
        try:
            await_engine(server, SLOTS, FLOOD - SLOTS)
            for _ in range(tries):
                time.sleep(pauses.random())  # or each try would come just as a slot was given away
                waits.append(seconds_to_first_token(light))
        finally:
            done.set()
        list(floods)
    return waits


def beside_unread_streams(server: Any, _tries: int) -> list[float]:
    """One try, as the first frees a slot for good. It comes as soon as the streams have every slot."""
    with ExitStack() as held:
        for _ in range(SLOTS):
            held.enter_context(sent(server, PATH, HELLO | {"max_tokens": UNREAD_TOKENS}))
        await_engine(server, SLOTS, 0)
        return [seconds_to_first_token(with_another_key(server))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=9, help="the light user's requests in each case")
    tries = parser.parse_args().tries
    cases = {"Nothing": alone, f"{FLOOD} streams": beside_a_flood, f"{SLOTS} unread streams": beside_unread_streams}
    settings = SETTINGS | {"spark_max_model_len": 2 * UNREAD_TOKENS, "spark_max_num_seqs": SLOTS}
    waits: dict[str, list[list[float]]] = {name: [] for name in cases}
    with tempfile.TemporaryDirectory() as folder:
        model = make_moody_standin(Path(folder))
        for guard, policy in ((False, "fcfs"), (True, "priority")):
            with serve(model, "--dtype=float32", f"--scheduling-policy={policy}", guard=guard, settings=settings) as up:
                seconds_to_first_token(up)  # to warm up
                for name, case in cases.items():
                    waits[name].append(case(up, tries))
    print("| Beside | Stock vLLM: median, longest | With the rule | Ratio of medians |\n|---|---|---|---|")
    ratios = {name: statistics.median(ours) / statistics.median(stock) for name, (stock, ours) in waits.items()}
    for name, columns in waits.items():
        cells = [f"{statistics.median(column):.3f} s, {max(column):.3f} s" for column in columns]
        print(f"| {name} | {' | '.join(cells)} | {ratios[name]:.3f} |")
    met = all(ratio <= MOST_WAIT for name, ratio in ratios.items() if cases[name] is not alone)
    print(f"{'met' if met else 'MISSED'}: beside each flood, at most {MOST_WAIT} of stock's wait")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
