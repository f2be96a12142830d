"""What differs between versions of vLLM. The controller, the guard, the dry run and the rehearsal all read it here.

docs/development/architecture.md says how to add one.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

# Ways to draft. The others take a drafter, or else use a head in the model's own checkpoint.
METHODS_WITHOUT_A_DRAFTER = ("ngram", "ngram_gpu", "suffix")
METHODS_THAT_NEED_A_DRAFTER = ("dflash", "draft_model", "eagle", "eagle3")
LOSSLESS = ("standard", "block")  # the ways to judge drafts that keep the model's own distribution


@dataclass(frozen=True)
class Vllm:
    version: str
    stands_in_from: tuple[int, int]  # untested versions from this one on are treated like it
    runner: int  # the generation of the model runner that serves
    draft_methods: tuple[str, ...]  # those that this runner has. An untested version's are left to its dry run
    knows_dflash2: bool = False
    arguments: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    platform_environment: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    guard_tracks_budgets: bool = False  # in place of vLLM's own tracker
    deepest_shared_mtp: int | None = None  # deeper MTP kills the engine as soon as two requests run at once
    drops_broken_arguments: bool = False  # of a past tool call, unless they are an object
    refuses_tool_grammars: bool = False
    reads_tool_search: bool = False  # its items in the input of /v1/responses
    reads_lark: bool = False  # otherwise a Lark grammar is converted for xgrammar
    cache_planner: str = ""  # in kv_cache_planning. With none, the cache is planned from each layer's bare spec
    attention_module: str = "gen_batch_prefill_module"  # what makes the one that its FlashInfer loads
    pooling_advisory: str | None = None  # a published fault that a key's holder could use on an embedder
    tested: bool = True


_V27 = Vllm(
    "0.27.1",
    stands_in_from=(0, 0),
    runner=1,
    draft_methods=("mtp", *METHODS_WITHOUT_A_DRAFTER, *METHODS_THAT_NEED_A_DRAFTER, "medusa", "mlp_speculator"),
    environment={"VLLM_USE_V2_MODEL_RUNNER": "0"},  # its second runner has no thinking budget
    guard_tracks_budgets=True,
    deepest_shared_mtp=3,
    pooling_advisory="GHSA-25q3-v2hm-8vpf",
)
_V35 = Vllm(
    "0.35.0",
    stands_in_from=(0, 34),  # which removed the first runner
    runner=2,
    draft_methods=("mtp", *METHODS_WITHOUT_A_DRAFTER, *METHODS_THAT_NEED_A_DRAFTER, "dspark", "dfly"),
    knows_dflash2=True,
    arguments=("--allowed-origins", '["*"]'),  # 0.27.1's default. A page in a browser still needs a key
    # The guard's limits. vLLM's own would refuse a fifth stop string.
    environment={
        "VLLM_MAX_STOP_STRINGS": "256",
        "VLLM_MAX_STOP_TOKEN_IDS": "1024",
        "VLLM_MAX_NUM_BAD_WORDS": "1024",
    },
    platform_environment={"cpu": {"TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""}},
    drops_broken_arguments=True,
    refuses_tool_grammars=True,
    reads_tool_search=True,
    reads_lark=True,
    cache_planner="get_kv_cache_configs",
    attention_module="_gen_batch_prefill_primary_module",
)
_V36 = replace(
    _V35,
    version="0.36.0",
    stands_in_from=(0, 36),
    draft_methods=(*_V35.draft_methods, "single_forward", "double_forward"),
    refuses_tool_grammars=False,
    cache_planner="plan_kv_cache",
)
TESTED = (_V27, _V35, _V36)
# Each module that has held a name which vLLM has moved, newest first.
HOMES = {
    "DeltaMessage": ("vllm.entrypoints.generate.base.protocol", "vllm.entrypoints.openai.engine.protocol"),
    "make_tool_call_id": ("vllm.renderers.chat_utils.tool_call", "vllm.entrypoints.chat_utils"),
    "make_arg_parser": ("vllm.entrypoints.common.cli_args", "vllm.entrypoints.openai.cli_args"),
    "sanitize_message": ("vllm.entrypoints.serve.exception_handling.utils", "vllm.entrypoints.serve.utils.api_utils"),
    "validate_structural_tag_payload": (
        "vllm.entrypoints.generate.base.protocol",
        "vllm.entrypoints.openai.engine.protocol",
    ),
}


def of(version: str) -> Vllm:
    for tested in TESTED:
        if tested.version == version:
            return tested
    like = next(each for each in reversed(TESTED) if each.stands_in_from <= _major_and_minor(version))
    # What replaces a part of vLLM, or forbids a setting, holds only where it was seen to.
    return replace(like, tested=False, guard_tracks_budgets=False, deepest_shared_mtp=None, pooling_advisory=None)


def _major_and_minor(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])
