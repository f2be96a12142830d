"""Writes a checkpoint with Qwen3.8's architecture, the stand-in's tokenizer and no weights.

`qwen3.8` has the published dimensions of Qwen3.8-27B-NVFP4, for the twin. `tiny-hybrid` is small enough to
serve on the CPU with `--load-format dummy`. Run it with the vLLM venv's Python.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy
from safetensors.numpy import save
from tokenizers import Tokenizer

from rehearsal import standin

Json = dict[str, Any]
PUBLISHED = Path(__file__).with_name("qwen3.8-config.json")
VISION_TOKENS = {
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
}
PIXELS = {
    "processor_class": "Qwen3VLProcessor",
    "size": {"longest_edge": 16777216, "shortest_edge": 65536},
    "patch_size": 16,
    "temporal_patch_size": 2,
    "merge_size": 2,
    "image_mean": [0.5, 0.5, 0.5],
    "image_std": [0.5, 0.5, 0.5],
}


def shrink(config: Json, tokenizer: Tokenizer) -> None:
    """To three linear layers and one of full attention, unquantised, with the tokenizer's own vocabulary."""
    del config["quantization_config"]
    config |= {name: tokenizer.token_to_id(token) for name, token in VISION_TOKENS.items()}
    config["vision_config"].update(depth=1, hidden_size=64, intermediate_size=64, num_heads=2, out_hidden_size=128)
    config["text_config"].update(
        num_hidden_layers=4,
        hidden_size=128,
        intermediate_size=128,
        num_attention_heads=2,
        num_key_value_heads=1,
        linear_num_key_heads=1,
        linear_num_value_heads=2,
        vocab_size=tokenizer.get_vocab_size(),
        eos_token_id=tokenizer.token_to_id("<|im_end|>"),
    )


def write(shape: str, folder: Path) -> None:
    standin.write(folder, "Paris.", stop_in_think=False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(list(VISION_TOKENS.values()))
    tokenizer.save(str(folder / "tokenizer.json"))
    config = json.loads(PUBLISHED.read_bytes())
    if shape == "tiny-hybrid":
        shrink(config, tokenizer)
    files = {
        "config.json": config,
        "preprocessor_config.json": PIXELS | {"image_processor_type": "Qwen2VLImageProcessorFast"},
        "video_preprocessor_config.json": PIXELS | {"video_processor_type": "Qwen3VLVideoProcessor"},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2))
    # One placeholder, by which the dry run sees that the checkpoint has an MTP head.
    (folder / "model.safetensors").write_bytes(save({"mtp.fc.weight": numpy.zeros(1)}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=("qwen3.8", "tiny-hybrid"))
    parser.add_argument("directory", type=Path)
    args = parser.parse_args()
    write(args.shape, args.directory)
