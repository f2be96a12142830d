"""The kernels of vLLM's rejection sampler, which keeps a row's drafted tokens up to the first one that it rejects.

The drafts of all rows lie end to end in one tensor, and `ends` says where each row's drafts end.
"""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor


def drafts_by_row(ends: Tensor) -> Iterator[tuple[int, slice]]:
    for row, (start, end) in enumerate(pairwise([0, *ends.tolist()])):
        yield row, slice(start, end)


def keep_accepted(output: Tensor, drafts: Tensor, accepted: Tensor, replacements: Tensor, bonus: Tensor) -> None:
    """Write one row: its accepted drafts, then the rejected one's replacement, or the bonus if none was rejected."""
    kept = [*accepted.tolist(), False].index(False)
    output[:kept] = drafts[:kept]
    output[kept] = replacements[kept] if kept < len(drafts) else bonus


def verify_greedy(
    output: Tensor, ends: Tensor, drafts: Tensor, likeliest: Tensor, bonus: Tensor, is_greedy: Tensor | None, *_: object
) -> None:
    accepted = drafts == likeliest
    for row, own in drafts_by_row(ends):
        if is_greedy is None or is_greedy[row]:
            keep_accepted(output[row], drafts[own], accepted[own], likeliest[own], bonus[row, 0])


def verify_sampled(
    output: Tensor, ends: Tensor, drafts: Tensor, draft_probs: Tensor | None, probs: Tensor, bonus: Tensor,
    replacements: Tensor, uniform: Tensor, is_greedy: Tensor, *_: object,
) -> None:  # fmt: skip
    places = torch.arange(len(drafts))
    odds = probs[places, drafts]
    if draft_probs is not None:
        odds = odds / draft_probs[places, drafts]
    accepted = (odds >= uniform) & (drafts >= 0)  # -1 pads a draft that a grammar has ruled out
    for row, own in drafts_by_row(ends):
        if not is_greedy[row]:
            keep_accepted(output[row], drafts[own], accepted[own], replacements[own], bonus[row, 0])


def sample_replacements(
    output: Tensor, ends: Tensor, drafts: Tensor, draft_probs: Tensor | None, probs: Tensor, noise: Tensor, *_: object
) -> None:
    """For each draft, sample the token that takes its place if it is rejected."""
    if draft_probs is None:
        draft_probs = (torch.arange(probs.shape[1]) == drafts[:, None]).float()  # the drafter was certain
    left_over = (probs - draft_probs).clamp(min=0)
    for row, own in drafts_by_row(ends):
        output[own] = (left_over[own] * noise[row]).argmax(dim=1)


def repeat_for_drafts(output: Tensor, values: Tensor, ends: Tensor, old: int, new: int, **_: object) -> None:
    """Repeat each row's value, such as its temperature, for each of its drafts, with `new` in place of `old`."""
    counts = ends.diff(prepend=ends.new_zeros(1))
    output[:] = values.masked_fill(values == old, new).repeat_interleave(counts)
