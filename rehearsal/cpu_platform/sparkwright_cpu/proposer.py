"""The kernels with which vLLM prepares the inputs of a drafter, such as a multi-token prediction (MTP) head."""

from torch import Tensor

from .rejection import drafts_by_row


def pick_next_tokens(
    sampled: Tensor, discarded: Tensor, backup: Tensor, next_tokens: Tensor, counts: Tensor,
    vocabulary_size: int, _sampled_per_row: int, rows: int,
) -> None:  # fmt: skip
    """Find the token that each row drafts from: the last one sampled, or the backup while it is still in prefill."""
    for row in range(rows):
        valid = [] if discarded[row] else [token for token in sampled[row].tolist() if 0 <= token < vocabulary_size]
        counts[row] = len(valid)
        next_tokens[row] = valid[-1] if valid else backup[row]


def find_last_accepted(
    ends: Tensor, counts: Tensor, starts: Tensor, last_accepted: Tensor, rejected: Tensor, rows: int
) -> None:
    """Count each row's rejected drafts, and find the place in the batch of its last token before them."""
    for row, own in drafts_by_row(ends[:rows]):
        drafted = own.stop - own.start
        rejected[row] = drafted + 1 - counts[row] if drafted else 0
        last_accepted[row] = starts[row + 1] - 1 - rejected[row]


def advance_one_token(
    positions: Tensor, table: Tensor, lengths: Tensor, next_positions: Tensor, slots: Tensor,
    block_size: int, context: int, no_slot: int,
) -> None:  # fmt: skip
    """Move each row on to its next draft. A draft beyond the context gets no slot in the cache."""
    slots[:] = no_slot
    for row, position in enumerate((positions + 1).tolist()):
        if position >= context:
            next_positions[row], lengths[row] = 0, 1
            continue
        block = table[row, min(position // block_size, table.shape[1] - 1)]
        slots[row] = block * block_size + position % block_size
        next_positions[row] = position
        lengths[row] = min(int(lengths[row]) + 1, context)
