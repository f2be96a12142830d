"""The kernels with which a DFlash drafter turns the model's hidden states into its own keys."""

import torch
from torch import Tensor


def normalise(output: Tensor, states: Tensor, weight: Tensor, epsilon: float) -> None:
    """A weight with two dimensions has a row for each layer, which is then the first dimension of the states."""
    by_layer = weight if weight.dim() == 1 else weight[:, None, None]
    output[:] = torch.nn.functional.rms_norm(states, states.shape[-1:], eps=epsilon) * by_layer


def rotate(positions: Tensor, keys: Tensor, _none: None, head_size: int, angles: Tensor, in_halves: bool) -> None:
    if not in_halves or angles.shape[1] != head_size:
        raise ValueError("the rehearsal's CPU platform rotates only whole heads, in halves")
    cos, sin = angles[positions, None].chunk(2, dim=-1)
    heads = keys.view(len(positions), -1, head_size)
    first, second = heads.chunk(2, dim=-1)
    heads[:] = torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)
