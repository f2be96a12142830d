"""Hand-set weights for a tiny Qwen3: a table of successors, and one attention head that looks for cues."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

HEADS, HEAD_DIM = 2, 32
ROPE_THETA = 1e12  # so large that the three dimensions below never turn: a cue counts the same however far back
WANTED, PLAIN, SPARE = 13, 14, 15
FAINT = 0.01  # what a token carries for the head barely changes its embedding's length


class Cue(NamedTuple):
    """With `token` anywhere in the prompt, the answer opens with `reply`. The strongest cue wins; 1 is the most."""

    token: int
    reply: int
    strength: float


def build(
    successors: Sequence[int], openers: Sequence[int], cues: Sequence[Cue], heads: int = HEADS, layers: int = 1
) -> tuple[dict[str, Any], int]:
    """The tensors and the hidden size. `openers` are the tokens after which an answer begins.

    Further heads and layers do nothing, and are there to be spread over a cluster's nodes.
    """
    size, width = len(successors), heads * HEAD_DIM
    # A hidden state is the next token, one-hot, followed by the head's query, key and value.
    hidden = size + 3 * HEAD_DIM
    query, key, value = (np.zeros((size, HEAD_DIM)) for _ in range(3))
    query[:, PLAIN] = key[:, PLAIN] = 1  # most tokens look only at plain ones, whose value is zero
    query[list(openers)] = np.eye(HEAD_DIM)[WANTED]
    output = np.zeros((hidden, width))
    for slot, cue in enumerate(cues):
        key[cue.token, [WANTED, PLAIN, SPARE]] = cue.strength, 0, (1 - cue.strength**2) ** 0.5
        value[cue.token, slot] = 1
        output[cue.reply, slot] = 3  # outweighs the table's 1

    layer = {
        "input_layernorm": np.ones(hidden),
        "self_attn.o_proj": output,
        "post_attention_layernorm": np.zeros(hidden),
        "mlp.gate_proj": np.zeros((width, hidden)),
        "mlp.up_proj": np.zeros((width, hidden)),
        "mlp.down_proj": np.zeros((hidden, width)),
    }
    for part, name in enumerate("qkv"):
        reads = np.eye(HEAD_DIM, hidden, size + part * HEAD_DIM) / (FAINT * hidden**0.5)
        layer[f"self_attn.{name}_proj"] = np.vstack([reads, np.zeros((width - HEAD_DIM, hidden))])
    # A score of 51 for a match: enough against any number of plain tokens, and no slow denormals in the softmax.
    layer |= {f"self_attn.{name}_norm": np.full(HEAD_DIM, 3.0) for name in "qk"}

    weights = {f"model.layers.0.{name}": weight for name, weight in layer.items()}
    weights |= {
        f"model.layers.{idle}.{name}": 0 * weight for idle in range(1, layers) for name, weight in layer.items()
    }
    weights["model.embed_tokens"] = np.hstack([np.eye(size)[list(successors)], FAINT * np.hstack([query, key, value])])
    weights["model.norm"] = np.ones(hidden)
    weights["lm_head"] = np.eye(size, hidden) * 100 / hidden**0.5  # a logit of 100 beats any sane sampling
    return {f"{name}.weight": weight.astype(np.float32) for name, weight in weights.items()}, hidden
