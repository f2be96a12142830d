"""Reads the user's further arguments as vLLM would, and knows which flags and variables are the kit's own."""

import re
from collections.abc import Collection, Sequence

from host.contract import paths

# Flags that extra arguments may not repeat, and what to do instead.
OWNED_FLAGS = {
    "--model": "set spark_model",
    "--revision": "set spark_model_revision",
    "--served-model-name": "set spark_served_model_name",
    "--host": "set spark_bind",
    "--port": "set spark_port",
    "--uds": "set spark_bind and spark_port",
    "--api-key": f"keys go in {paths.KEYS} on the host",
    "--config": "pass its contents as arguments",
    "--chat-template": "set spark_template",
    "--default-chat-template-kwargs": "set spark_template_kwargs",
    "--reasoning-parser": "set spark_reasoning_parser",
    "--tool-call-parser": "set spark_tool_parser",
    "--gpu-memory-utilization": "set spark_memory_fraction",
    "--kv-cache-memory-bytes": "set spark_memory_fraction; a pinned cache size can freeze the box",
    "--num-gpu-blocks-override": "set spark_memory_fraction; a pinned cache size can freeze the box",
    "--max-model-len": "set spark_max_model_len",
    "--max-num-seqs": "set spark_max_num_seqs",
    **dict.fromkeys(
        ("--speculative-config", "-sc", "-s", "--spec-method", "--spec-model", "--spec-tokens"),
        "set spark_speculative_method, spark_speculative_tokens and spark_draft_model",
    ),
    **dict.fromkeys(
        ("--ssl-certfile", "--ssl-keyfile", "--ssl-ca-certs", "--ssl-cert-reqs", "--ssl-ciphers", "--grpc"),
        "the kit reaches the server by plain HTTP, and would never see it ready. For TLS, put a proxy in front",
    ),
    "--grpc-port": "that port would bypass the guard, and need no key",
    "--enable-prefix-caching": "set spark_prefix_caching",
    "--no-enable-prefix-caching": "set spark_prefix_caching",
    "--allowed-media-domains": "set spark_media_domains",
    **dict.fromkeys(("--nnodes", "--node-rank", "--master-addr", "--master-port", "--headless"), "set spark_cluster"),
    "--disable-log-stats": "the watchdog needs the engine's metrics",
}
OWNED_ENV = {
    "VLLM_USE_V2_MODEL_RUNNER": "the kit chooses the runner, since on some versions the other has no thinking budget",
    "VLLM_USE_RUST_FRONTEND": "that server would bypass the guard, and need no key",
    "VLLM_API_KEY": f"keys go in {paths.KEYS} on the host",
    "PYTHONPATH": "the release's guard is loaded from it",
    "SPARKWRIGHT_GUARD_CONFIG": "the guard's settings are in the inventory",
}
UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def meant(argument: str, flags: Collection[str]) -> str | None:
    """Which of the flags an argument names. vLLM also takes --flag=value, --flag.key, underscores and a prefix."""
    written = argument.split("=")[0].split(".")[0].replace("_", "-")
    if written in flags:
        return written
    return next((flag for flag in flags if len(written) > 3 and flag.startswith(written)), None)


def value_of(flag: str, arguments: Sequence[str]) -> str | None:
    """The last one counts."""
    value = None
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        if meant(argument, [flag]):
            value = argument.partition("=")[2] or following
    return value


def count_of(flag: str, arguments: Sequence[str]) -> int | None:
    """vLLM reads 64k as 64,000 and 64K as 65,536."""
    found = re.fullmatch(
        r"\+?(\d{1,18}(?:\.\d+)?)([kmgKMG]?)", (value_of(flag, arguments) or "").strip().replace("_", "")
    )
    return int(float(found[1]) * UNITS[found[2]]) if found else None
