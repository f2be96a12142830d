"""Settings that are each valid, but would cost an outage together. Each function yields a setting and its remedy."""

from collections.abc import Iterator
from pathlib import Path

import checks
from host.contract.servers import ENGINE_PORT, MAIN, Server
from sparkwright.bundle import manifest
from sparkwright.errors import BadInput
from sparkwright.inventory import drafts
from sparkwright.release import extra_args, locks, sources
from sparkwright.release.platforms import PLATFORMS
from sparkwright.settings import Settings, recipes
from sparkwright.template.source import FAMILIES

Mistakes = Iterator[tuple[str, str]]
# Where the default effort is none, the budget check asks at the highest.
BUDGET_CHECKED_AT = {"none": "xhigh", "minimal": "low", "max": "xhigh"}


def find(settings: Settings, folder: Path, server: Server = MAIN) -> Mistakes:
    yield from _nodes(settings, folder)
    yield from _extras(settings)
    yield from drafts.mistakes(settings)
    yield from _gate(settings)
    yield from _sources(settings, folder, server)
    yield from _task(settings)
    yield from _certificate(settings)
    yield from _ports(settings)
    if settings.template is None and settings.template_kwargs.get("model_family") not in (None, *FAMILIES):
        yield "template_kwargs", f"set model_family to {' or '.join(FAMILIES)}"


def _nodes(settings: Settings, folder: Path) -> Mistakes:
    """The memory gate would refuse too, but only after the download."""
    nodes = recipes.nodes_for(recipes.stack(settings.recipe, folder))
    if nodes > 1 and not settings.cluster:
        yield "recipe", f"it needs {nodes} Sparks. Give them the same spark_cluster, or choose another recipe"


def _extras(settings: Settings) -> Mistakes:
    refused = extra_args.refused_flags(settings)
    for argument in settings.extra_args:
        if flag := extra_args.meant(argument, refused):
            yield "extra_args", f"remove {flag}: {refused[flag]}"
    for name in settings.extra_env.keys() & extra_args.OWNED_ENV.keys():
        yield "extra_env", f"remove {name}: {extra_args.OWNED_ENV[name]}"


def _gate(settings: Settings) -> Mistakes:
    if settings.tool_parser == "none" and "tools" in settings.gate:
        yield "tool_parser", "the tools check needs one. Name a parser, or take tools out of spark_gate"
    if "drafts" in settings.gate and not settings.speculative_tokens:
        yield "speculative_tokens", "the drafts check needs some. Raise it, or take drafts out of spark_gate"
    if "budget" not in settings.gate:
        return
    otherwise = "or take budget out of spark_gate"
    if "budget" not in settings.repairs:
        yield "repairs", f"the budget check needs the budget repair. Add it, {otherwise}"
    if settings.reasoning_parser == "none":
        yield "reasoning_parser", f"the budget check needs one. Name a parser, {otherwise}"
    default: str = settings.reasoning_effort or "medium"  # as the guard reads it
    effort = BUDGET_CHECKED_AT.get(default, default)
    if (effort, -1) in settings.thinking_budget.items():
        yield "thinking_budget", f"the budget check needs a limit at the effort {effort}. Replace -1, {otherwise}"


def _task(settings: Settings) -> Mistakes:
    suited = checks.BY_TASK[settings.task]
    for name in (name for name in settings.gate if name not in suited):
        yield "gate", f"{name} is no check for the task {settings.task}. Name some of {', '.join(suited)}"
    if settings.task != "chat":
        remedy = f"a model with the task {settings.task} writes no text. Set it to "
        if settings.speculative_tokens:
            yield "speculative_tokens", remedy + "0"
        for parser in ("reasoning_parser", "tool_parser"):
            if getattr(settings, parser) != "none":
                yield parser, remedy + "none"


def _certificate(settings: Settings) -> Mistakes:
    if settings.tls_certificate and settings.tls_key:
        from sparkwright.inventory import certificates

        try:
            certificates.pem(settings.tls_certificate, settings.tls_key)
        except certificates.Unusable as unusable:
            yield unusable.setting, unusable.remedy
    elif settings.tls_certificate:
        yield "tls_certificate", "set spark_tls_key too"
    elif settings.tls_key:
        yield "tls_key", "set spark_tls_certificate too"


def _ports(settings: Settings) -> Mistakes:
    tls_port = settings.tls_port if settings.tls_certificate else None
    for name in ("port", "tls_port", "metrics_port", "router_port"):
        if getattr(settings, name) == ENGINE_PORT:
            yield name, "the engine listens there, behind the door. Choose another"
    if tls_port == settings.port:
        yield "tls_port", "that is spark_port too. Choose another"
    if settings.metrics_port and settings.metrics_port in (settings.port, tls_port):
        yield "metrics_port", "the server has that port. Choose another"


def _sources(settings: Settings, folder: Path, server: Server) -> Mistakes:
    version, architectures = settings.vllm_version, PLATFORMS[settings.platform].architectures
    if not all(locks.find(version, architecture, folder) for architecture in architectures):
        yield "vllm_version", f"there is no lock for {version}. Make one: sparkwright lock {version}"
    if not settings.bundle:
        return
    try:
        bundle = manifest.read(settings.bundle)
    except BadInput as error:
        yield "bundle", str(error)
        return
    for source in sources.of(settings, server):
        bundled = bundle.holds(source.folder)
        held = [(bundled.model, bundled.revision), (bundled.model, bundled.commit)] if bundled else []
        if (source.model, source.revision) not in held and not source.is_directory:
            yield "bundle", f"it does not hold {source.model} at {source.revision}. Make it again"
