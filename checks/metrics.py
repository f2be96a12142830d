"""The few of vLLM's Prometheus metrics that tell why it is as fast as it is."""

import re
from dataclasses import dataclass

from .outcome import Failed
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


@dataclass(frozen=True)
class Drafts:
    """The tokens that speculative decoding proposed between two readings, for all clients."""

    made: float
    accepted: float
    steps: float

    @classmethod
    def between(cls, before: Metrics, after: Metrics) -> "Drafts":
        return cls(
            made=after.since(before, "spec_decode_num_draft_tokens_total") or 0,
            accepted=after.since(before, "spec_decode_num_accepted_tokens_total") or 0,
            steps=after.since(before, "spec_decode_num_drafts_total") or 0,
        )

    @property
    def acceptance(self) -> float | None:
        return round(self.accepted / self.made, 4) if self.made > 0 else None


def none_accepted(probe: Probe, circumstances: str) -> Failed:
    return too_few_accepted(probe, f"no drafted token was accepted; {circumstances}")


def too_few_accepted(probe: Probe, got: str) -> Failed:
    probe.figures["drafts_stalled"] = True  # on which a host's gate restarts the engine once
    return Failed(
        got,
        expected="some drafts accepted",
        cause="some starts come up so, full CUDA graph capture breaks MTP, or the draft weights do not match the model",
        remedy="restart; serve MTP with cudagraph_mode PIECEWISE; or set spark_speculative_tokens to 0",
    )
