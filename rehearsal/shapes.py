"""Writes a checkpoint with a Qwen model's architecture, the stand-in's tokenizer and no weights.

`qwen3.8` and `qwen3.6-35b` have the published dimensions of those recipes' checkpoints, for the twin. `tiny-hybrid` is
small enough to serve on the CPU with `--load-format dummy`. `dflash2` is Qwen3.8's drafter, which has no tokenizer,
and `tiny-dflash2` is the tiny hybrid's. Run it with the vLLM venv's Python.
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
CONFIGS = {
    "qwen3.8": "qwen3.8-config.json",
    "qwen3.6-35b": "qwen3.6-35b-config.json",
    "tiny-hybrid": "qwen3.8-config.json",
    "dflash2": "dflash2-config.json",
    "tiny-dflash2": "dflash2-config.json",
}
VISION_TOKENS = {
    "vision_start_token_id": "<|vision_start|>",
    "vision_end_token_id": "<|vision_end|>",
    "image_token_id": "<|image_pad|>",
    "video_token_id": "<|video_pad|>",
}
TINY = {
    "num_hidden_layers": 4,
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 512,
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
    """To three linear layers and one of full attention, unquantised, with a small vocabulary."""
    del config["quantization_config"]
    config |= {name: tokenizer.token_to_id(token) for name, token in VISION_TOKENS.items()}
    config["vision_config"].update(depth=1, hidden_size=64, intermediate_size=64, num_heads=2, out_hidden_size=128)
    config["text_config"].update(
        TINY,
        linear_num_key_heads=1,
        linear_num_value_heads=2,
        eos_token_id=tokenizer.token_to_id("<|im_end|>"),
    )


def shrink_drafter(config: Json) -> None:
    """To one layer, which reads two of the tiny hybrid's."""
    config.update(TINY, num_hidden_layers=1, max_window_layers=1, layer_types=["sliding_attention"])
    config["num_target_layers"] = TINY["num_hidden_layers"]
    config["dflash_config"].update(mask_token_id=0, selector_rank=16, target_layer_ids=[1, 2])


def list_quantized_layers(config: Json) -> None:
    """The published file names all 291 of them: attention is in FP8, and the experts and the head are in NVFP4."""
    fp8: Json = {"quant_algo": "FP8"}
    fp4: Json = {"quant_algo": "W4A16_NVFP4", "group_size": 16}
    full = [f"self_attn.{part}_proj" for part in "qkvo"]
    linear = [f"linear_attn.{part}" for part in ("in_proj_qkv", "in_proj_z", "out_proj")]
    experts = ["mlp.experts", *(f"mlp.shared_expert.{part}_proj" for part in ("gate", "up", "down"))]
    text, layers = config["text_config"], {"lm_head": fp4}
    for number in range(text["num_hidden_layers"]):
        attention = linear if (number + 1) % text["full_attention_interval"] else full
        for name, method in (dict.fromkeys(attention, fp8) | dict.fromkeys(experts, fp4)).items():
            layers[f"model.language_model.layers.{number}.{name}"] = method
    config["quantization_config"]["quantized_layers"] = layers


def write_drafter(shape: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    config = json.loads(Path(__file__).with_name(CONFIGS[shape]).read_bytes())
    if shape == "tiny-dflash2":
        shrink_drafter(config)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    (folder / "model.safetensors").write_bytes(save({"fc.weight": numpy.zeros(1)}))


def write(shape: str, folder: Path) -> None:
    standin.write(folder, "Paris.", stop_in_think=False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(list(VISION_TOKENS.values()))
    tokenizer.save(str(folder / "tokenizer.json"))
    config = json.loads(Path(__file__).with_name(CONFIGS[shape]).read_bytes())
    if shape == "tiny-hybrid":
        shrink(config, tokenizer)
    if shape == "qwen3.6-35b":
        list_quantized_layers(config)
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
    parser.add_argument("shape", choices=CONFIGS)
    parser.add_argument("directory", type=Path)
    args = parser.parse_args()
    (write_drafter if args.shape.endswith("dflash2") else write)(args.shape, args.directory)
