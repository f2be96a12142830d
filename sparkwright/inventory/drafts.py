"""Ways to draft that are known, before any download, to fail or to change the answers. The dry run finds the rest."""

from collections.abc import Iterator

from host.contract import versions
from sparkwright.release import extra_args, serve, sources
from sparkwright.settings import Settings

Mistakes = Iterator[tuple[str, str]]  # each a setting and its remedy
# The keys of vLLM's --speculative-config that have a setting of their own.
OWNED_OPTIONS = {
    "method": "spark_speculative_method",
    "num_speculative_tokens": "spark_speculative_tokens",
    "model": "spark_draft_model",
    "revision": "spark_draft_revision",
}


def mistakes(settings: Settings) -> Mistakes:
    yield from _options(settings)
    yield from _drafter(settings)
    yield from _mtp(settings)
    if settings.speculative_tokens and versions.of(settings.vllm_version).tested:
        yield from _version(settings)


def _options(settings: Settings) -> Mistakes:
    options = settings.speculative_options
    for name, setting in OWNED_OPTIONS.items():
        if name in options:
            yield "speculative_options", f"remove {name} and set {setting}"
    if (judge := options.get("rejection_sample_method")) not in (None, *versions.LOSSLESS):
        remedy = f"Set rejection_sample_method to {' or '.join(versions.LOSSLESS)}, or remove it"
        yield "speculative_options", f"{judge} lets drafts change the answers. {remedy}"


def _drafter(settings: Settings) -> Mistakes:
    method = settings.speculative_method
    if settings.speculative_tokens and method in versions.METHODS_THAT_NEED_A_DRAFTER and not settings.draft_model:
        yield "speculative_method", f"{method} needs a drafter. Set spark_draft_model"
    if settings.draft_model and method in versions.METHODS_WITHOUT_A_DRAFTER:
        yield "draft_model", f"{method} uses no drafter. Set spark_speculative_method to the drafter's own"
    elif _has_dflash2(settings) and method != "dflash":
        yield "draft_model", f"a DFlash2 drafter cannot draft by {method}. Set spark_speculative_method to dflash"


def _mtp(settings: Settings) -> Mistakes:
    asynchronous = any(extra_args.meant(argument, ["--async-scheduling"]) for argument in settings.extra_args)
    if asynchronous and serve.races_if_asynchronous(settings):
        danger = "with MTP and prefix caching it corrupts answers or kills the engine"
        yield "extra_args", f"remove --async-scheduling: {danger}. Or turn spark_prefix_caching off"
    deepest = versions.of(settings.vllm_version).deepest_shared_mtp or settings.speculative_tokens
    if settings.speculative_method == "mtp" and settings.speculative_tokens > deepest and settings.max_num_seqs > 1:
        danger = f"deeper MTP kills vLLM {settings.vllm_version} when two requests run at once"
        yield "speculative_tokens", f"set it to {deepest} or less, or spark_max_num_seqs to 1: {danger}"


def _version(settings: Settings) -> Mistakes:
    vllm, newest, method = versions.of(settings.vllm_version), versions.TESTED[-1], settings.speculative_method
    if method not in vllm.draft_methods:
        remedy = f"Choose one of {', '.join(sorted(vllm.draft_methods))}"
        if method in newest.draft_methods:
            remedy = f"Set spark_vllm_version to {newest.version}"
        yield "speculative_method", f"vLLM {vllm.version} cannot draft by {method}. {remedy}"
    if _has_dflash2(settings) and not vllm.knows_dflash2:
        yield "vllm_version", f"vLLM {vllm.version} cannot run a DFlash2 drafter. Set it to {newest.version}"


def _has_dflash2(settings: Settings) -> bool:
    """Its makers name each such drafter so. A directory's name proves nothing, and costs no download."""
    drafter = sources.drafter(settings)
    return drafter is not None and not drafter.is_directory and "dflash2" in drafter.model.lower()
