"""The few of vLLM's Prometheus metrics that tell why it is as fast as it is."""

import re
from dataclasses import dataclass

from .probe import Probe


@dataclass(frozen=True)
class Metrics:
    text: str

    @classmethod
    def read(cls, probe: Probe) -> "Metrics":
        exchange = probe.send("/metrics")
        return cls(exchange.text if exchange.status == 200 else "")

    def total(self, name: str) -> float | None:
        """Summed over engines and models; None if the server does not export it."""
        values = re.findall(rf"^vllm:{name}(?:\{{.*\}})? (\d+(?:\.\d*)?(?:e[+-]?\d\d?)?)$", self.text, re.MULTILINE)
        return sum(map(float, values)) if values else None

    def since(self, earlier: "Metrics", name: str) -> float | None:
        now = self.total(name)
        return None if now is None else now - (earlier.total(name) or 0)

    @property
    def kv_cache_tokens(self) -> int | None:
        found = re.search(r'^vllm:cache_config_info\{.*\bkv_cache_size_tokens="(\d+)"', self.text, re.MULTILINE)
        return int(found[1]) if found else None
