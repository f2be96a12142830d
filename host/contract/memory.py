"""Whether a release fits. GPU and system memory are one pool, and cgroups do not see the GPU's share."""

import math
from dataclasses import dataclass, field, replace

GIB = 1 << 30
LEAST_CACHE = 1 << 20  # vLLM reads 0 as "measure it"
TOO_LARGE = "Choose a smaller spark_model, or spread it over more Sparks with spark_cluster."


@dataclass(frozen=True)
class MemoryRules:
    """A platform's constants, in bytes."""

    beside_pool: int  # the processes themselves, outside --gpu-memory-utilization
    beside_weights: int  # activations and graphs, inside it
    reserve: int  # must remain available once the engine has taken its share
    floor: int  # with less available than this, the engine is killed


@dataclass(frozen=True)
class Demand:
    """What a release takes on one node, in bytes. What nobody knows counts as nothing."""

    rules: MemoryRules
    fraction: float
    weight_bytes: int = 0
    batch_bytes: int = 0  # for batches larger than the platform's own
    loading_bytes: int = 0  # the peak while the weights load, whatever the fraction
    cache_bytes: dict[int, int] = field(default_factory=dict)  # of one request, by its tokens; the dry run says
    has_a_fixed_cache: bool = False  # otherwise vLLM sizes it by measuring, and would measure its neighbours too

    def need(self, total: int) -> int:
        return int(self.fraction * total) + self.rules.beside_pool + self.batch_bytes

    def as_forecast(self, weight_bytes: int, cache_bytes: dict[int, int]) -> "Demand":
        """With the dry run's sizes. A fixed cache was sized by the weights' files, so it gains nothing from less."""
        least = self.weight_bytes if self.has_a_fixed_cache else 0
        return replace(self, weight_bytes=max(weight_bytes, least), cache_bytes=cache_bytes)

    def cache_arguments(self, total: int) -> list[str]:
        """A fixed cache gets what the weights and their work leave of the engine's share."""
        rest = int(self.fraction * total) - self._pool(0)
        return ["--kv-cache-memory-bytes", str(max(rest, LEAST_CACHE))] if self.has_a_fixed_cache else []

    def refusal(self, total: int, available: int) -> str | None:
        """Why it does not fit and a value that would, or None."""
        least = self._pool(min(self.cache_bytes, default=0)) + self.rules.beside_pool + self.rules.reserve
        if self.weight_bytes and least > total:
            weights = gib(self.weight_bytes)
            return f"The model is too large for one Spark: its weights take {weights} of {gib(total)}. {TOO_LARGE}"
        return self._overcommits(total, available) or self._starves(total, available) or self._peaks(available)

    def _overcommits(self, total: int, available: int) -> str | None:
        if self.need(total) + self.spare <= available:
            return None
        largest = self._largest_fraction(total, available)
        fits = largest * total >= self.least_pool
        remedies = [f"The largest spark_memory_fraction that fits is {largest:.2f}" if fits else "No value fits"]
        if self.batch_bytes:
            remedies.append(f"or lower --max-num-batched-tokens, which takes {gib(self.batch_bytes)} of that")
        return (
            f"spark_memory_fraction {self.fraction} needs {gib(self.need(total))} and must leave {gib(self.spare)} "
            f"for the system, but {gib(available)} of {gib(total)} is available. {'; '.join(remedies)}; "
            "or free some memory."
        )

    def _starves(self, total: int, available: int) -> str | None:
        context = max(self.cache_bytes, default=0)
        wanted, given = self.least_pool, self.fraction * total
        if wanted <= given:
            return None
        largest, enough = self._largest_fraction(total, available), math.ceil(wanted / total * 100) / 100
        remedies = [f"raise spark_memory_fraction to {enough:.2f}"] if enough <= largest else []
        if tokens := self._longest_context(given):
            remedies.append(f"lower spark_max_model_len to {tokens}")
        elif not remedies and (tokens := self._longest_context(largest * total)):
            remedies.append(f"raise spark_memory_fraction to {largest:.2f} and lower spark_max_model_len to {tokens}")
        needing = f"the weights and a context of {context} tokens" if context else "the weights"
        return (
            f"spark_memory_fraction {self.fraction} gives the engine {gib(given)}, but {needing} need {gib(wanted)}. "
            f"To make it fit, {', or '.join(remedies) or 'free some memory and raise spark_memory_fraction'}."
        )

    def _peaks(self, available: int) -> str | None:
        if self.loading_bytes + self.rules.floor <= available:
            return None
        return (
            f"Loading the weights takes up to {gib(self.loading_bytes)} at any spark_memory_fraction, and "
            f"{gib(available)} is available. Free some memory, and leave --load-format out of spark_extra_args."
        )

    @property
    def spare(self) -> int:
        return max(self.rules.reserve, self.rules.floor)

    @property
    def least_pool(self) -> int:
        """With the cache for one full context."""
        return self._pool(max(self.cache_bytes, default=0))

    def _pool(self, context: int) -> int:
        return self.weight_bytes + self.rules.beside_weights + self.cache_bytes.get(context, 0)

    def _longest_context(self, pool: float) -> int:
        return max((tokens for tokens in self.cache_bytes if self._pool(tokens) <= pool), default=0)

    def _largest_fraction(self, total: int, available: int) -> float:
        return math.floor((available - self.spare - self.rules.beside_pool - self.batch_bytes) / total * 100) / 100


def parse_meminfo(text: str) -> dict[str, int]:
    return {row[0].rstrip(":"): int(row[1]) * 1024 for row in map(str.split, text.splitlines()) if row[2:] == ["kB"]}


def gib(size: float) -> str:
    return f"{size / GIB:.1f} GiB"
