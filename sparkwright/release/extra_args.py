"""Reads the user's further arguments as vLLM would, and knows which flags and variables are the kit's own."""

import re
from collections.abc import Collection, Sequence

from host.contract import paths
from sparkwright.release import serve
from sparkwright.release.platforms import PLATFORMS
from sparkwright.settings import Settings

# Extra arguments may repeat no flag of the kit's own line but these, which the manual offers.
OVERRIDABLE = {
    *("--allowed-origins", "--attention-backend", "--kv-cache-dtype"),
    *("--limit-mm-per-prompt", "--max-num-batched-tokens", "--worker-extension-cls", "--convert"),
}
# What to do in place of a flag of that line. Without an entry here, it is refused all the same.
REMEDIES = {
    "--served-model-name": "set spark_served_model_name",
    "--gpu-memory-utilization": "set spark_memory_fraction",
    "--runner": "set spark_task",
    "--max-num-seqs": "set spark_max_num_seqs",
    "--enable-prefix-caching": "set spark_prefix_caching",
    "--compilation-config": "set spark_graph_mode. With `auto` there and no MTP drafts, the flag is yours",
    "--mm-processor-kwargs": "set spark_max_image_pixels. With `auto` there, the flag is yours",
    "--scheduling-policy": "keys take turns by it",
}
SHORT_FORMS = {"--compilation-config": "-cc"}
# Refused even where the line lacks them, since the guard, the memory gate or the host would not know of them.
NEVER = {
    "--model": "set spark_model",
    "--revision": "set spark_model_revision",
    "--host": "set spark_bind",
    "--port": "set spark_port",
    "--uds": "set spark_bind and spark_port",
    "--api-key": f"keys go in {paths.KEYS} on the host",
    "--config": "pass its contents as arguments",
    "--chat-template": "set spark_template",
    "--default-chat-template-kwargs": "set spark_template_kwargs",
    "--reasoning-parser": "set spark_reasoning_parser",
    "--tool-call-parser": "set spark_tool_parser",
    "--kv-cache-memory-bytes": "set spark_memory_fraction; a pinned cache size can freeze the box",
    "--num-gpu-blocks-override": "set spark_memory_fraction; a pinned cache size can freeze the box",
    "--max-model-len": "set spark_max_model_len",
    **dict.fromkeys(
        ("--speculative-config", "-sc", "-s", "--spec-method", "--spec-model", "--spec-tokens"),
        "set spark_speculative_method, spark_speculative_tokens, spark_draft_model and spark_speculative_options",
    ),
    **dict.fromkeys(
        ("--ssl-certfile", "--ssl-keyfile", "--ssl-ca-certs", "--ssl-cert-reqs", "--ssl-ciphers", "--grpc"),
        "the kit reaches the server by plain HTTP, and would never see it ready. For TLS, set spark_tls_certificate",
    ),
    "--grpc-port": "that port would bypass the guard, and need no key",
    "--model-share-config": "that port would offer the weights to the network, past the guard",
    "--allowed-media-domains": "set spark_media_domains",
    **dict.fromkeys(
        (
            *(
                "--tensor-parallel-size",
                "-tp",
                "--pipeline-parallel-size",
                "-pp",
                "--nnodes",
                "-n",
                "--node-rank",
                "-r",
            ),
            *("--master-addr", "--master-port", "--headless"),
        ),
        "set spark_cluster",
    ),
    "--disable-log-stats": "the watchdog needs the engine's metrics",
}
OWNED_ENV = {
    "VLLM_USE_V2_MODEL_RUNNER": "the kit chooses the runner, since on some versions the other has no thinking budget",
    "VLLM_USE_RUST_FRONTEND": "that server would bypass the guard, and need no key",
    "VLLM_API_KEY": f"keys go in {paths.KEYS} on the host",
    "PYTHONPATH": "the release's guard is loaded from it",
    "SPARKWRIGHT_GUARD_CONFIG": "the guard's settings are in the inventory",
    "SPARKWRIGHT_OFFERED_CONFIG": "the guard's settings are in the inventory",
}
UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def refused_flags(settings: Settings) -> dict[str, str]:
    """Each with what to do instead."""
    line = serve.arguments(settings.model_copy(update={"extra_args": ()}), "MODEL")
    line += PLATFORMS[settings.platform].cluster_args if settings.cluster else ()
    refused: dict[str, str] = {}
    for written in (word.partition("=")[0] for word in line if word.startswith("--")):
        flag = written.replace("--no-", "--", 1)
        if flag not in OVERRIDABLE:
            spellings = [flag, flag.replace("--", "--no-", 1), SHORT_FORMS.get(flag, flag)]
            refused |= dict.fromkeys(spellings, REMEDIES.get(flag, f"the kit sets {written} itself, and relies on it"))
    return refused | NEVER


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
