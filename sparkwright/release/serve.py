"""From settings to vLLM's command line, its environment and the guard's configuration."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from host.contract import paths, versions
from host.contract.manifest import NODE_ADDRESS, TEMPLATE, CommandLine
from host.contract.servers import MAIN, Server
from sparkwright.release.parallelism import PIPELINE
from sparkwright.release.platforms import PLATFORMS
from sparkwright.settings import Settings
from sparkwright.settings.kinds import CHECKPOINTS_OWN


class Node(NamedTuple):
    """A node's end of its cluster's link."""

    address: str
    interface: str
    rdma_devices: list[str]


def arguments(settings: Settings, model_path: str, drafter_path: str | None = None) -> list[str]:
    """What follows `vllm serve`, run in the release's folder. The host adds the address."""
    platform, vllm = PLATFORMS[settings.platform], versions.of(settings.vllm_version)
    args = [
        model_path,
        f"--served-model-name={settings.served_model_name}",
        *("--middleware", "answer_guard.AnswerGuard"),
        *_template(settings),
        *("--gpu-memory-utilization", str(settings.memory_fraction)),
        *_if_set("--max-model-len", settings.max_model_len),
        *("--max-num-seqs", str(settings.max_num_seqs)),
        *_graphs(settings),
        *_pooling(settings),
        *("--shutdown-timeout", "30"),
        *("--limit-mm-per-prompt", _json({"image": settings.max_images, "video": 0})),
        *("--scheduling-policy", "priority"),  # by which the guard has keys take turns
        *_prefill(settings),
        "--enable-force-include-usage",
        *("--disable-access-log-for-endpoints", "/health,/metrics,/ready,/sparkwright/replies"),
        *("--max-num-batched-tokens", str(platform.batch_tokens)),
        *platform.args,
        *vllm.arguments,
    ]
    if platform.gpu:
        args += _if_set("--kv-cache-dtype", settings.kv_cache_dtype)
        args += _if_set("--attention-backend", settings.attention_backend)
        if settings.max_image_pixels:
            args += ["--mm-processor-kwargs", _json({"max_pixels": settings.max_image_pixels})]
    if settings.reasoning_parser != "none":
        args += ["--reasoning-parser", settings.reasoning_parser]
        if vllm.guard_tracks_budgets and "budget" in settings.repairs:
            args += ["--worker-extension-cls", "answer_guard.thinking.tracker.WorkerExtension"]
    if settings.tool_parser != "none":
        args += ["--tool-call-parser", settings.tool_parser, "--enable-auto-tool-choice"]
    if settings.speculative_tokens:
        args += ["--speculative-config", _json(_drafts(settings, drafter_path))]
    if races_if_asynchronous(settings):
        args.append("--no-async-scheduling")
    if settings.media_domains:
        args += ["--allowed-media-domains", *settings.media_domains]
    return [*args, *settings.extra_args]


def _drafts(settings: Settings, drafter_path: str | None) -> dict[str, object]:
    drafts = {
        **settings.speculative_options,
        "method": settings.speculative_method,
        "num_speculative_tokens": settings.speculative_tokens,
        "model": drafter_path,
    }
    return {name: value for name, value in drafts.items() if value is not None}


def _template(settings: Settings) -> list[str]:
    args = [] if settings.template == CHECKPOINTS_OWN else ["--chat-template", TEMPLATE]
    effort = {"reasoning_effort": settings.reasoning_effort} if settings.reasoning_effort else {}
    if kwargs := {**effort, **settings.template_kwargs}:
        args += ["--default-chat-template-kwargs", _json(kwargs)]
    return args


def _pooling(settings: Settings) -> list[str]:
    """Such a model reads each text in one step, so graphs would take memory and save little time."""
    if settings.task == "chat":
        return []
    is_eager = not settings.graph_mode and "--enforce-eager" not in PLATFORMS[settings.platform].args
    convert = "embed" if settings.task == "embed" else "classify"
    return ["--runner", "pooling", "--convert", convert, *(["--enforce-eager"] if is_eager else [])]


def _prefill(settings: Settings) -> list[str]:
    """An encoder must see its whole text at once, and vLLM knows which pooling models are encoders."""
    if settings.task != "chat":
        return [] if settings.prefix_caching else ["--no-enable-prefix-caching"]
    return [
        "--enable-chunked-prefill",
        "--enable-prefix-caching" if settings.prefix_caching else "--no-enable-prefix-caching",
    ]


def _graphs(settings: Settings) -> list[str]:
    """Full graph capture breaks MTP's verification. vLLM's own capture sizes cover every stream and its drafts."""
    mode = settings.graph_mode or ("PIECEWISE" if _drafts_by_mtp(settings) else None)
    return ["--compilation-config", _json({"cudagraph_mode": mode})] if mode else []


def _if_set(flag: str, value: object) -> list[str]:
    return [] if value is None else [flag, str(value)]


def _drafts_by_mtp(settings: Settings) -> bool:
    return settings.speculative_method == "mtp" and settings.speculative_tokens > 0


def races_if_asynchronous(settings: Settings) -> bool:
    """This mix corrupts answers or kills the engine on vLLM's V1 runner (vllm-project/vllm#53919)."""
    return _drafts_by_mtp(settings) and settings.prefix_caching and versions.of(settings.vllm_version).runner == 1


def environment(settings: Settings) -> dict[str, str]:
    vllm = versions.of(settings.vllm_version)
    return {
        **vllm.environment,
        "VLLM_MEDIA_URL_ALLOW_REDIRECTS": "0",  # a redirect would leave the allowed domains
        "VLLM_NO_USAGE_STATS": "1",
        "HF_HUB_OFFLINE": "1",
        NODE_ADDRESS: "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        **PLATFORMS[settings.platform].env,
        **vllm.platform_environment.get(settings.platform, {}),
        **{name: value.get_secret_value() for name, value in settings.extra_env.items()},
    }


def per_node(settings: Settings, nodes: Sequence[Node], parallelism: str) -> dict[str, CommandLine]:
    """The further arguments and environment of each node of a cluster, under a key that sorts by rank."""
    found = {}
    for rank, node in enumerate(nodes):
        args = [f"--{parallelism}-parallel-size", str(len(nodes)), "--nnodes", str(len(nodes))]
        args += ["--node-rank", str(rank), *(["--headless"] if rank else []), "--master-addr", nodes[0].address]
        args += PLATFORMS[settings.platform].cluster_args
        if parallelism == PIPELINE:
            args.append(_scheduling_of_a_pipeline(settings))
        env = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), node.interface)
        env[NODE_ADDRESS] = node.address
        if node.rdma_devices:  # NCCL_IB_GID_INDEX stays unset: it differs by host
            env |= {"NCCL_IB_HCA": ",".join(node.rdma_devices), "NCCL_IB_DISABLE": "0"}
        env = {key: value for key, value in env.items() if key not in settings.extra_env}
        found[f"{rank:03}"] = CommandLine(args, env)
    return found


def _scheduling_of_a_pipeline(settings: Settings) -> str:
    """vLLM's source says that its first runner does not fully support an asynchronous pipeline.

    Its second needs one: the other scheduler can step a request before the first stage has its last token.
    """
    return "--no-async-scheduling" if versions.of(settings.vllm_version).runner == 1 else "--async-scheduling"


def guard_config(settings: Settings, server: Server = MAIN) -> dict[str, Any]:
    return {
        "format": 1,
        "budgets": settings.thinking_budget,
        "repairs": settings.repairs,
        "keys_file": str(paths.KEYS),
        "ready_file": str(server.ready),
        "server": server.name,
        "task": settings.task,
        "models_file": str(paths.MODELS),
        "public_metrics": settings.public_metrics,
        "max_body_bytes": settings.max_body_mib << 20,
        "media_domains": settings.media_domains,
        "max_images": settings.max_images,
        "share_prefix_cache": settings.share_prefix_cache,
    }


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)
