"""Paged attention, as dense models such as Qwen3 and Llama use it, and as a DFlash drafter does."""

from itertools import pairwise

import torch
from torch import Tensor


def map_slots(starts: Tensor, positions: Tensor, table: Tensor, slots: Tensor, size: int) -> None:
    for row, (lo, hi) in enumerate(pairwise(starts.tolist())):
        at = positions[lo:hi]
        slots[lo:hi] = table[row, at // size] * size + at % size


def store(key: Tensor, value: Tensor, keys: Tensor, values: Tensor, slots: Tensor, *_: object) -> None:
    size = keys.shape[2]  # caches are [block, head, offset, dim]
    (tokens,) = torch.nonzero(slots >= 0, as_tuple=True)  # the others are padding
    blocks, offsets = slots[tokens] // size, slots[tokens] % size
    keys[blocks, :, offsets], values[blocks, :, offsets] = key[tokens], value[tokens]


def attend(
    query: Tensor, keys: Tensor, values: Tensor, output: Tensor, starts: Tensor, lengths: Tensor,
    scale: float, causal: bool, alibi: Tensor | None, window: int, table: Tensor, softcap: float,
    _schedule: None, sinks: Tensor | None, *_: object,
) -> None:  # fmt: skip
    if alibi is not None or softcap or sinks is not None:
        raise ValueError("the rehearsal's CPU platform has plain attention only")
    for row, (lo, hi) in enumerate(pairwise(starts.tolist())):
        length = int(lengths[row])
        blocks = table[row, : -(-length // keys.shape[2])]
        k, v = (c[blocks].transpose(0, 1).flatten(1, 2)[:, :length] for c in (keys, values))
        mask = torch.zeros(hi - lo, length, dtype=query.dtype)
        if causal:
            mask[:, lo - hi :] = torch.full((hi - lo, hi - lo), -torch.inf).triu(1)
        if window != -1:
            distance = torch.arange(length + lo - hi, length)[:, None] - torch.arange(length)
            mask[distance.abs() >= window] = -torch.inf
        # Only with a batch dimension does PyTorch use its fused kernel.
        output[lo:hi] = torch.nn.functional.scaled_dot_product_attention(
            query[lo:hi].transpose(0, 1)[None], k[None], v[None], mask, scale=scale, enable_gqa=True
        )[0].transpose(0, 1)
