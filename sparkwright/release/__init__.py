"""Builds a release: the files that decide how the server behaves, and the id that they hash to."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import checks
from host.contract.manifest import MANIFEST, SETTINGS, TEMPLATE, UNIT, Checkpoint, Manifest, id_of
from host.contract.servers import MAIN, Server
from sparkwright import KIT, user_files
from sparkwright.settings import OUTSIDE_A_RELEASE, Settings
from sparkwright.settings.kinds import RERANKERS_TEMPLATE

from . import demand, parallelism, serve, sources
from .platforms import PLATFORMS

TAKEN_UP = ("budgets", "max_body_bytes", "public_metrics")  # what a running guard reads again

GUARDS_CONTRACT = ("keys.py", "tasks.py", "versions.py")
KITS_TEMPLATES: dict[object, Path] = {
    None: KIT / "files" / TEMPLATE,
    RERANKERS_TEMPLATE: KIT / "files/qwen3_reranker.jinja",
}


class Built(NamedTuple):
    id: str
    manifest: Manifest
    files: dict[str, str]  # each file's text, by its name in the release


def build(
    settings: Settings,
    runtime: str,
    checkpoint: Checkpoint,
    nodes: Sequence[serve.Node] = (),
    drafter: Checkpoint | None = None,
    *,
    server: Server = MAIN,
    dimensions: parallelism.Dimensions | None = None,
) -> Built:
    plugin = PLATFORMS[settings.platform].plugin
    files = {
        **read_tree(KIT / "host/answer_guard", "lib/answer_guard"),
        **{f"lib/host/contract/{name}": (KIT / "host/contract" / name).read_text("utf-8") for name in GUARDS_CONTRACT},
        **(read_tree(KIT / plugin, "lib") if plugin else {}),
        # A copy, so that a changed unit makes a new release and is verified like any other change.
        UNIT: (KIT / "roles/service" / UNIT).read_text("utf-8"),
    }
    if (text := template(settings)) is not None:
        files[TEMPLATE] = text
    guard, size = serve.guard_config(settings, server), len(nodes) or 1
    per_node = serve.per_node(settings, nodes, parallelism.choose(settings, dimensions or {}, size))
    arguments = serve.arguments(settings, checkpoint.path, drafter.path if drafter else None)
    environment, checkpoints = serve.environment(settings), [checkpoint, drafter] if drafter else [checkpoint]
    fixed_at_the_start = guard | dict.fromkeys(TAKEN_UP)
    engine = id_of(_json([runtime, *checkpoints, arguments, environment, per_node, files, fixed_at_the_start]))
    files["guard.json"] = _json(guard)
    files |= read_tree(KIT / "host/dry_run", "lib/dry_run") | read_tree(KIT / "checks", "lib/checks")
    if skipped := [name for name in settings.skip_checks if name not in gate(settings)]:
        files[f"lib/checks/{checks.SKIP_FILE}"] = _json({"format": 1, "skip": skipped})
    manifest = Manifest(
        arguments=arguments,
        environment=environment,
        engine=engine,
        runtime=runtime,
        checkpoint=checkpoint,
        drafter=drafter,
        nodes=per_node,
        secret_environment=sorted(settings.extra_env),
        model=settings.served_model_name,
        task=settings.task,
        gate=gate(settings),
        memory=demand.of(settings, sum(each.weight_bytes for each in checkpoints), server, size),
        start_timeout=settings.start_timeout,
        stall_timeout=settings.stall_timeout,
        files={name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()},
    )
    stored = {name: value for name, value in vars(manifest).items() if value is not None and name != "url"}
    files[MANIFEST] = _json({"format": 1, **stored})
    files[SETTINGS] = _json({"format": 1, **settings.public(OUTSIDE_A_RELEASE)})
    return Built(id_of(files[MANIFEST]), manifest, files)


def gate(settings: Settings) -> list[str]:
    """A drafter that does not work changes no answer, so only its own check would notice."""
    return list(dict.fromkeys([*settings.gate, "drafts"] if sources.drafter(settings) else settings.gate))


def template(settings: Settings) -> str | None:
    """None for the checkpoint's own, which vLLM finds by itself."""
    if settings.template == "checkpoint":
        return None
    return user_files.read(KITS_TEMPLATES.get(settings.template) or Path(str(settings.template)))


def read_tree(folder: Path, prefix: str) -> dict[str, str]:
    """Without what Python, editors and file managers leave behind."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("[!.]*[!~]")) if path.is_file())
    return {f"{prefix}/{name}": (folder / name).read_text("utf-8") for name in names if "__pycache__" not in name.parts}


def _json(content: object) -> str:
    return json.dumps(content, indent=1, sort_keys=True, default=vars) + "\n"
