"""What `spark_task` chooses besides the task, for a model that embeds or reranks."""

from typing import Any

from host.contract import versions

# They lie over any recipe of another task, and under the file that sets the task.
POOLING_DEFAULTS: dict[str, Any] = {
    "vllm_version": versions.TESTED[-1].version,
    "template": "checkpoint",
    "max_model_len": "checkpoint",
    "memory_fraction": 0.06,
    "max_num_seqs": 64,
    "start_timeout": 900,
    "gate": ("health", "meaning", "auth"),
    "skip_checks": (),
    "repairs": (),
    "reasoning_effort": None,
    "speculative_tokens": 0,
    **dict.fromkeys(("reasoning_parser", "tool_parser"), "none"),
    **dict.fromkeys(("kv_cache_dtype", "attention_backend", "graph_mode", "max_image_pixels"), "auto"),
}


def defaults_between(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    before, after = (str(layer.get("task")).strip().lower() for layer in (below, above))
    return POOLING_DEFAULTS if after in ("embed", "rerank") and after != before else {}
