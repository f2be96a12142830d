"""Writes a checkpoint with a model's architecture, the stand-in's tokenizer and no weights.

A shape that is named after a recipe has the published dimensions of its checkpoint, for the twin. They are in
`configs/`, and the recipe says where they came from. `tiny-hybrid` is small enough to serve on the CPU with
`--load-format dummy`. `dflash2` is Qwen3.8's drafter, which has no tokenizer, and `tiny-dflash2` is the tiny hybrid's.
Run it with the vLLM venv's Python.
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
CONFIGS = Path(__file__).with_name("configs")
# A shape that differs from another only in what its own file says, or in being shrunk.
BASES = {"qwen3.8-nvidia": "qwen3.8", "tiny-hybrid": "qwen3.8", "tiny-dflash2": "dflash2"}
GEMMAS_TAGS = ["<|channel>", "<channel|>"]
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


def read_config(shape: str) -> Json:
    config = read_config(BASES[shape]) if shape in BASES else {}
    return config if shape.startswith("tiny-") else config | json.loads((CONFIGS / f"{shape}.json").read_bytes())


def list_quantized_layers(config: Json) -> None:
    """NVIDIA's files name hundreds of layers one by one. Ours write `{}` for a layer's number."""
    quantization, numbers = config["quantization_config"], range(config.get("text_config", config)["num_hidden_layers"])
    patterns = quantization["quantized_layers"].items()
    quantization["quantized_layers"] = {name.format(number): method for name, method in patterns for number in numbers}


def write_drafter(shape: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    config = read_config(shape)
    if shape == "tiny-dflash2":
        shrink_drafter(config)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    (folder / "model.safetensors").write_bytes(save({"fc.weight": numpy.zeros(1)}))


def write(shape: str, folder: Path) -> None:
    standin.write(folder, "Paris.", stop_in_think=False)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens([*VISION_TOKENS.values(), *(GEMMAS_TAGS if shape.startswith("gemma") else [])])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = read_config(shape)
    if shape == "tiny-hybrid":
        shrink(config, tokenizer)
    if "quantized_layers" in config.get("quantization_config", {}):
        list_quantized_layers(config)
    files = {"config.json": config}
    if config["model_type"].startswith("qwen"):
        files["preprocessor_config.json"] = PIXELS | {"image_processor_type": "Qwen2VLImageProcessorFast"}
        files["video_preprocessor_config.json"] = PIXELS | {"video_processor_type": "Qwen3VLVideoProcessor"}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2))
    # One placeholder, by which the dry run sees that the checkpoint has an MTP head.
    (folder / "model.safetensors").write_bytes(save({"mtp.fc.weight": numpy.zeros(1)}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=sorted({*BASES, *(path.stem for path in CONFIGS.glob("*.json"))}))
    parser.add_argument("directory", type=Path)
    args = parser.parse_args()
    (write_drafter if args.shape.endswith("dflash2") else write)(args.shape, args.directory)
