"""Tries the checkpoint's files, as the service's user."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from safetensors import safe_open
from vllm.model_executor.models.registry import ModelRegistry

from .refusals import require, step


def try_checkpoint(args: Namespace) -> None:
    folder = Path(args.model)
    try_files(folder, "checkpoint")
    if args.runner == "pooling" and (folder / "modules.json").exists():
        with step("The checkpoint lacks a file without which its vectors are wrong", "Copy the whole checkpoint."):
            for module in json.loads((folder / "modules.json").read_bytes()):
                if module["type"].endswith((".Pooling", ".Dense")):
                    require((folder / module["path"] / "config.json").exists(), f"{module['path']}/config.json")
    with step("This vLLM does not know the architecture", "Change spark_model or spark_vllm_version."):
        names = json.loads((folder / "config.json").read_bytes())["architectures"]
        require(args.trust_remote_code or set(names) & set(ModelRegistry.get_supported_archs()), str(names))


def try_files(folder: Path, noun: str) -> None:
    remedy = "Let the user sparkwright read it and every folder above it, or move it to /srv. It cannot be in /tmp."
    with step(f"The service cannot read the {noun}", remedy):
        for path in [folder / "config.json", *folder.glob("tokenizer*"), *folder.glob("*.safetensors")]:
            path.open("rb").close()
    for path in folder.glob("*.safetensors"):
        with step(f"{path.name} is damaged", f"Copy that file of the {noun} again."):
            safe_open(path, "numpy")
    for index in folder.glob("*.safetensors.index.json"):
        with step("Weights are missing", f"Copy the whole {noun}."):
            for name in set(json.loads(index.read_bytes())["weight_map"].values()):
                require((folder / name).exists(), name)


def tensor_names(folder: Path) -> list[str]:
    files: list[Any] = [safe_open(path, "numpy") for path in folder.glob("*.safetensors")]
    return [name for file in files for name in file.offset_keys()]
