"""The memory that a release will take, as far as its settings tell. docs/reference/activation.md explains it."""

from dataclasses import replace

from host.contract.memory import GIB, Demand
from host.contract.servers import MAIN, Server
from sparkwright.release import extra_args, sources
from sparkwright.release.platforms import PLATFORMS
from sparkwright.settings import Settings

LARGEST_LOADING_BUFFER = 26 * GIB


def of(settings: Settings, weight_bytes: int, server: Server = MAIN, nodes: int = 1) -> Demand:
    """On each of the nodes. `weight_bytes` is the whole model's, with its drafter's."""
    platform = PLATFORMS[settings.platform]
    rules = platform.memory
    if settings.memory_floor_gib:
        rules = replace(rules, floor=int(settings.memory_floor_gib * GIB))
    if settings.task != "chat":
        rules = replace(rules, beside_weights=platform.pooling_bytes)
    if sources.drafter(settings):
        rules = replace(rules, beside_weights=rules.beside_weights + platform.drafter_bytes)
    weight_bytes //= nodes  # each node's dry run then finds its exact share
    batch_tokens = extra_args.count_of("--max-num-batched-tokens", settings.extra_args) or 0
    buffers = _loading_buffers(extra_args.value_of("--load-format", settings.extra_args), weight_bytes)
    return Demand(
        rules,
        settings.memory_fraction,
        weight_bytes,
        batch_bytes=max(0, batch_tokens - platform.batch_tokens) * platform.bytes_per_batch_token,
        loading_bytes=platform.loader_bytes + weight_bytes + buffers,
        has_a_fixed_cache=settings.task != "chat" or not server.is_main,
    )


def _loading_buffers(loader: str | None, weight_bytes: int) -> int:
    if loader == "fastsafetensors":  # it holds the whole file, and a pinned copy rounded up to a power of two
        return weight_bytes + (1 << weight_bytes.bit_length())
    return min(weight_bytes, LARGEST_LOADING_BUFFER)
