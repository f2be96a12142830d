"""Write a tiny DFlash2 drafter for a stand-in model. Run it with the vLLM venv's Python.

DFlash2 names some candidates for each place in a block, and a selector then walks a path through them. Here the
candidates are always the tokens of the stand-in's script, and the selector holds its table of successors. So a draft
is right until a cue in the prompt, a grammar or a budget turns the stand-in elsewhere.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from rehearsal.standin_weights import HEAD_DIM, HEADS

WIDTH = HEADS * HEAD_DIM
BLOCK, TAPS, WINDOW = 8, 2, 128
LOUD = 100  # beside the 1 of an embedding


def build(successors: Any, hidden: int) -> tuple[dict[str, Any], int]:
    """The tensors, and the number of candidates."""
    candidates, place_of_successor = np.unique(successors, return_inverse=True)
    size, count = len(successors), len(candidates)
    is_candidate = np.isin(np.arange(hidden), candidates)
    reads_any_token = np.outer(np.ones(WIDTH), np.arange(hidden) < size) / hidden**0.5
    unchanged = np.zeros((2, TAPS, hidden))
    unchanged[:, 0] = 1

    # Attention runs over the model's hidden states, but nothing reads its result.
    layer: dict[str, Any] = {f"self_attn.{name}_proj.weight": np.eye(WIDTH, hidden) for name in "qkv"}
    layer["self_attn.o_proj.weight"] = np.zeros((hidden, WIDTH))
    layer |= {f"self_attn.{name}_norm.weight": np.ones(HEAD_DIM) for name in "qk"}
    layer |= {f"{name}_layernorm.weight": np.ones(hidden) for name in ("input", "post_attention")}
    layer |= {f"mlp.{name}_proj.weight": reads_any_token for name in ("gate", "up")}
    layer["mlp.down_proj.weight"] = np.outer(is_candidate, np.ones(WIDTH)) * LOUD
    for name in ("attention_conv", "mlp_conv"):
        layer |= {f"{name}.base_kernel": unchanged, f"{name}.kernel_projection.weight": np.zeros((2 * TAPS, hidden))}

    weights = {f"layers.0.{name}": weight for name, weight in layer.items()}
    weights |= {"fc.weight": np.eye(hidden), "hidden_norm.weight": np.ones(hidden), "norm.weight": np.ones(hidden)}
    weights |= {
        "candidate_selector.hidden_projection.weight": np.outer(np.ones(count), is_candidate),
        "candidate_selector.predecessor_codebook": np.eye(count)[place_of_successor],
        "candidate_selector.successor_codebook": np.arange(size)[:, None] == candidates,
    }
    return {name: np.ascontiguousarray(weight, np.float32) for name, weight in weights.items()}, count


def write(model: Path, out: Path) -> None:
    tensors = load_file(model / "model.safetensors")
    (embeddings,) = (tensor for name, tensor in tensors.items() if name.endswith("embed_tokens.weight"))
    size, hidden = embeddings.shape
    weights, count = build(embeddings[:, :size].argmax(axis=1), hidden)
    config = json.loads((Path(__file__).with_name("configs") / "dflash2.json").read_bytes())
    config.update(
        dtype="float32", vocab_size=size, hidden_size=hidden, intermediate_size=WIDTH, sliding_window=WINDOW,
        num_hidden_layers=1, max_window_layers=1, num_target_layers=1, layer_types=["sliding_attention"],
        num_attention_heads=HEADS, num_key_value_heads=HEADS, head_dim=HEAD_DIM,
    )  # fmt: skip
    config["dflash_config"].update(
        block_size=BLOCK, conv_group_size=hidden, conv_kernel_size=TAPS, mask_token_id=0, target_layer_ids=[0],
        selector_rank=count, selector_top_k=count,
    )  # fmt: skip
    out.mkdir(parents=True, exist_ok=True)
    (out / "config.json").write_text(json.dumps(config, indent=2))
    (out / "model.safetensors").write_bytes(save(weights))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the stand-in's directory")
    parser.add_argument("directory", type=Path)
    args = parser.parse_args()
    write(args.model, args.directory)
