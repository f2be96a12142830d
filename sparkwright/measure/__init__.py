"""`sparkwright bench` and `sparkwright ladder`, and what `tune` shares with them. No deploy depends on these."""

import time

WORKLOADS = ("code", "chat", "agent")
WORKLOAD_OUTPUT_TOKENS = 512  # at most, for a request that names no limit of its own


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
