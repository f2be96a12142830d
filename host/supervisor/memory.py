"""Whether a release fits. GPU and system memory are one pool, and cgroups do not see the GPU's share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

GIB = 1 << 30
# Block padding and linear-attention state: a published 37 KB a token, where the attention layers alone take 34.8.
KV_OVERHEAD = 1.07


@dataclass(frozen=True)
class MemoryRules:
    """A platform's constants, in bytes."""

    beside_pool: int  # the processes themselves, outside --gpu-memory-utilization
    beside_weights: int  # activations and graphs, inside it
    reserve: int  # must remain available once the engine has taken its share
    floor: int  # with less available than this, the engine is killed
    kv_value_bytes: int


@dataclass(frozen=True)
class Demand:
    rules: MemoryRules
    fraction: float
    max_model_len: int
    weight_bytes: int = 0
    kv_values_per_token: int = 0

    def need(self, total: int) -> int:
        return int(self.fraction * total) + self.rules.beside_pool

    def refusal(self, total: int, available: int) -> str | None:
        """Why it does not fit and the value that would, or None."""
        spare = max(self.rules.reserve, self.rules.floor)
        if self.need(total) + spare > available:
            largest = math.floor((available - spare - self.rules.beside_pool) / total * 100) / 100
            remedy = f"The largest spark_memory_fraction that fits is {largest:.2f}" if largest > 0 else "No value fits"
            return (
                f"spark_memory_fraction {self.fraction} needs {gib(self.need(total))} and must leave {gib(spare)} for "
                f"the system, but {gib(available)} of {gib(total)} is available. {remedy}; or free some memory."
            )
        fixed = self.weight_bytes + self.rules.beside_weights
        per_token = self.kv_values_per_token * self.rules.kv_value_bytes * KV_OVERHEAD
        wanted = fixed + per_token * self.max_model_len
        if wanted > self.fraction * total:
            remedy = f"Raise spark_memory_fraction to {math.ceil(wanted / total * 100) / 100:.2f}"
            if per_token and (tokens := int((self.fraction * total - fixed) / per_token)) > 0:
                remedy += f", or lower spark_max_model_len to {tokens}, the largest that fits"
            return (
                f"spark_memory_fraction {self.fraction} gives the engine {gib(self.fraction * total)}, but the weights "
                f"and a context of {self.max_model_len} tokens need {gib(wanted)}. {remedy}."
            )
        return None


def kv_values_per_token(config: Mapping[str, Any]) -> int:
    """From a checkpoint's config.json; 0 where it does not say."""
    text = config.get("text_config", config)
    heads = text.get("num_attention_heads", 1)
    layers = (
        text["layer_types"].count("full_attention") if text.get("layer_types") else text.get("num_hidden_layers", 0)
    )
    head_size = text.get("head_dim") or text.get("hidden_size", 0) // heads
    return int(2 * (layers + text.get("mtp_num_hidden_layers", 0)) * text.get("num_key_value_heads", heads) * head_size)


def parse_meminfo(text: str) -> dict[str, int]:
    return {row[0].rstrip(":"): int(row[1]) * 1024 for row in map(str.split, text.splitlines()) if row[2:] == ["kB"]}


def total_and_available() -> tuple[int, int]:
    meminfo = parse_meminfo(Path("/proc/meminfo").read_text())
    return meminfo["MemTotal"], meminfo["MemAvailable"]


def gib(size: float) -> str:
    return f"{size / GIB:.1f} GiB"
