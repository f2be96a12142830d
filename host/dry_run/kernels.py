"""The kernels that vLLM has chosen, and those of them that FlashInfer would compile during the start."""

from collections.abc import Collection, Iterator
from typing import Any

import torch
from vllm.platforms import current_platform
from vllm.v1.sample.ops.topk_topp_sampler import flashinfer_sampler_supported

from . import installed, xqa

ATTENTION, FP4, SAMPLING = "FLASHINFER", "FlashInferCutlassNvFp4LinearKernel", "FlashInferSampler"
TOP_K, XQA, EXPERTS = "FlashInferTopK", "FlashInferXQA", "FlashInferExperts"
FP8 = {"FlashInferFp8LinearKernel", "FlashInferFP8ScaledMMLinearKernel"}  # one kernel, which vLLM has renamed


def chosen(models: Collection[Any], attention_layers: Collection[Any]) -> list[str]:
    names = {layer.get_attn_backend().get_name() for layer in attention_layers}
    for layer in (layer for model in models for layer in model.modules()):
        method = getattr(layer, "scheme", None) or getattr(layer, "quant_method", None)
        held = (type(value).__name__ for value in getattr(method, "__dict__", {}).values())
        names.update(name for name in held if name.endswith("Kernel"))
        if experts := getattr(method, "experts_cls", None):
            names.add(experts.__name__)
        if hasattr(layer, "candidate_selector") and current_platform.is_cuda():  # DFlash2's
            names.add(TOP_K)
    if any(map(_decodes_with_xqa, attention_layers)):
        names.add(XQA)
    if flashinfer_sampler_supported():
        names.add(SAMPLING)
    return sorted(names)


def prepare_builds(
    config: Any, kernels: list[str], attention_layers: Collection[Any], layout: Any
) -> list[dict[str, str]]:
    """Has FlashInfer write the sources and ninja file of each module, where the engine will look for them."""
    builds = {}
    for title, module in _modules(config, kernels, attention_layers, layout):
        if not module.is_aot:  # or it came compiled
            module.write_ninja()
            builds[module.name] = {"title": title, "file": str(module.ninja_path), "mutex": str(module.lock_path)}
    return list(builds.values())


def _modules(
    config: Any, kernels: list[str], attention_layers: Collection[Any], layout: Any
) -> Iterator[tuple[str, Any]]:
    if not {ATTENTION, EXPERTS, FP4, *FP8, SAMPLING, TOP_K} & set(kernels):
        return
    from flashinfer.jit.attention import modules
    from flashinfer.jit.fused_moe import gen_cutlass_fused_moe_sm120_module
    from flashinfer.jit.gemm import gen_gemm_module, gen_gemm_sm120_module, gen_gemm_sm120_module_cutlass_fp4
    from flashinfer.jit.sampling import gen_sampling_module
    from flashinfer.jit.topk import gen_topk_module

    if SAMPLING in kernels:
        yield "sampling", gen_sampling_module()
    if TOP_K in kernels:
        yield "top-k", gen_topk_module()
    generate = getattr(modules, installed.vllm().attention_module)
    for layer in attention_layers:
        if layer.get_attn_backend().get_name() == ATTENTION:
            # Without XQA, vLLM decodes with this module too, since it asks FlashInfer for tensor cores.
            yield "attention", generate("fa2", **_attention_variant(config, layer))
    for layer in filter(_decodes_with_xqa, attention_layers):
        yield from xqa.modules(config, layer, _cache_dtype(config, layer), layout)
    if FP4 in kernels:
        yield "FP4", gen_gemm_sm120_module_cutlass_fp4()
    if FP8 & set(kernels):  # FlashInfer loads both, and chooses between them as it runs
        yield "FP8", gen_gemm_sm120_module()
        yield "cuBLAS", gen_gemm_module()
    if EXPERTS in kernels:
        yield "expert", gen_cutlass_fused_moe_sm120_module()


def _decodes_with_xqa(layer: Any) -> bool:
    return layer.get_attn_backend().get_name() == ATTENTION and xqa.suits(layer)


def _cache_dtype(config: Any, layer: Any) -> Any:
    name = config.cache_config.cache_dtype
    is_fp8 = name.startswith("fp8")
    return layer.get_attn_backend().get_dtype_for_flashinfer(name) if is_fp8 else config.model_config.dtype


def _attention_variant(config: Any, layer: Any) -> dict[str, Any]:
    """As vLLM's FlashInfer backend asks for it on a GB10, where queries are never quantised."""
    dtype = config.model_config.dtype
    return {
        "dtype_q": dtype,
        "dtype_kv": _cache_dtype(config, layer),
        "dtype_o": dtype,
        "dtype_idx": torch.int32,
        "head_dim_qk": layer.impl.head_size,
        "head_dim_vo": layer.impl.head_size,
        "pos_encoding_mode": 0,
        "use_sliding_window": layer.impl.window_left >= 0,
        "use_logits_soft_cap": bool(layer.impl.logits_soft_cap),
        "use_fp16_qk_reduction": False,
    }
