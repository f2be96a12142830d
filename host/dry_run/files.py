"""Tries the template and the checkpoint's files, as the service's user."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from safetensors import safe_open
from transformers.utils.chat_template_utils import render_jinja_template
from vllm.model_executor.models.registry import ModelRegistry

from .refusals import require, step

QUESTION = "Is this text in the prompt?"


def try_template(args: Namespace) -> None:
    with step("The chat template does not render", "Correct spark_template or spark_template_kwargs."):
        prompts, _ = render_jinja_template(
            [[{"role": "user", "content": QUESTION}]],
            chat_template=Path(args.chat_template).read_text("utf-8"),
            **{"add_generation_prompt": True, "bos_token": "", "eos_token": "", **args.default_chat_template_kwargs},
        )
        require(QUESTION in prompts[0], "the user's message is missing from the prompt")


def try_checkpoint(args: Namespace) -> None:
    folder = Path(args.model)
    remedy = "Let the user sparkwright read it and every folder above it, or move it to /srv. It cannot be in /tmp."
    with step("The service cannot read the checkpoint", remedy):
        for path in [folder / "config.json", *folder.glob("tokenizer*"), *folder.glob("*.safetensors")]:
            path.open("rb").close()
    for path in folder.glob("*.safetensors"):
        with step(f"{path.name} is damaged", "Copy that file again."):
            safe_open(path, "numpy")
    for index in folder.glob("*.safetensors.index.json"):
        with step("Weights are missing", "Copy the whole checkpoint."):
            for name in set(json.loads(index.read_bytes())["weight_map"].values()):
                require((folder / name).exists(), name)
    with step("This vLLM does not know the architecture", "Change spark_model or spark_vllm_version."):
        names = json.loads((folder / "config.json").read_bytes())["architectures"]
        require(args.trust_remote_code or set(names) & set(ModelRegistry.get_supported_archs()), str(names))


def tensor_names(folder: Path) -> list[str]:
    files: list[Any] = [safe_open(path, "numpy") for path in folder.glob("*.safetensors")]
    return [name for file in files for name in file.offset_keys()]
