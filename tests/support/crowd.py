"""People who keep a lab's server busy, and note what they get."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import requests


@dataclass
class Seen:
    tokens: list = field(default_factory=list)  # when each event came, and how many tokens it held
    first_token_seconds: list = field(default_factory=list)
    is_over: bool = False

    def total(self, since=0, until=float("inf")):
        return sum(count for at, count in self.tokens if since < at <= until)


@contextmanager
def asking(lab, people, tokens=1000):
    """One stream for each entry of `people`, which is replaced as it ends."""
    url, seen = lab.from_outside("http://spark:8000/v1"), Seen()
    options = {"stream": True, "stream_options": {"include_usage": True, "continuous_usage_stats": True}}
    options |= {"max_tokens": tokens, "thinking_token_budget": -1, "temperature": 0}

    def keep_asking(person):
        while not seen.is_over:
            began, so_far = time.monotonic(), 0
            with lab.post(url, person["api_key"], requests, **options) as reply:
                assert reply.ok, reply.text
                for line in filter(lambda line: line.startswith(b"data: {"), reply.iter_lines(None)):
                    now = (json.loads(line[6:]).get("usage") or {}).get("completion_tokens", so_far)
                    if now and not so_far:
                        seen.first_token_seconds.append(time.monotonic() - began)
                    seen.tokens.append((time.monotonic(), now - so_far))
                    so_far = now

    with ThreadPoolExecutor(len(people)) as pool:
        streams = [pool.submit(keep_asking, person) for person in people]
        try:
            yield seen
        finally:
            seen.is_over = True
    for stream in streams:
        stream.result()
