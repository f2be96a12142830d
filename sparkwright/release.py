"""Builds a release: the files that decide how the server behaves, and the id that they hash to."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from host.supervisor.release import MANIFEST, SETTINGS, id_of
from sparkwright import KIT, demand, serve
from sparkwright.platforms import PLATFORMS
from sparkwright.settings import PREFIX, Settings

ENGINE_UNIT_FILE = KIT / "roles/service/sparkwright-vllm.service"
# Settings that say how to install and keep releases, and are no part of one.
OUTSIDE_A_RELEASE = (
    *("index_url", "proxy", "no_proxy", "ca_bundle", "hf_endpoint", "hf_token", "bundle"),
    *("keep_releases", "verify_timer", "address", "router_port"),
)


def build(
    settings: Settings, runtime: str, checkpoint: Mapping[str, Any], nodes: Sequence[serve.Node] = ()
) -> tuple[str, dict[str, str]]:
    """The id, and each file's text by its name in the release."""
    plugin = PLATFORMS[settings.platform].plugin
    files = {
        "chat_template.jinja": template(settings),
        **read_tree(KIT / "host/answer_guard", "lib/answer_guard"),
        **(read_tree(KIT / plugin, "lib") if plugin else {}),
        # A copy, so that a changed unit makes a new release and is verified like any other change.
        ENGINE_UNIT_FILE.name: ENGINE_UNIT_FILE.read_text("utf-8"),
    }
    guard = serve.guard_config(settings)
    process = {
        "runtime": runtime,
        "checkpoint": checkpoint,
        "arguments": serve.arguments(settings, checkpoint["path"]),
        "environment": serve.environment(settings),
        "nodes": serve.per_node(settings, nodes),
    }
    engine = id_of(_json([process, files, guard | {"budgets": None}]).encode())
    files |= {
        "guard.json": _json(guard),
        **read_tree(KIT / "host/dry_run", "lib/dry_run"),
        **read_tree(KIT / "checks", "lib/checks"),
    }
    manifest = {
        "format": 1,
        "engine": engine,
        **process,
        "secret_environment": sorted(settings.extra_env),
        "url": serve.local_url(settings),
        "bind": str(settings.bind),
        "port": settings.port,
        "model": settings.served_model_name,
        "gate": settings.gate,
        "memory": asdict(demand.of(settings, checkpoint["weight_bytes"])),
        "start_timeout": settings.start_timeout,
        "stall_timeout": settings.stall_timeout,
        "files": {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()},
    }
    files[MANIFEST] = _json(manifest)
    files[SETTINGS] = _json({"format": 1, **own_settings(settings)})
    return id_of(files[MANIFEST].encode()), files


def template(settings: Settings) -> str:
    return (settings.template or KIT / "files/chat_template.jinja").read_text("utf-8-sig")


def own_settings(settings: Settings) -> dict[str, Any]:
    """Those that shape a release, with secrets masked."""
    public = settings.public()
    return {name: public[name] for name in public if name.removeprefix(PREFIX) not in OUTSIDE_A_RELEASE}


def read_tree(folder: Path, prefix: str) -> dict[str, str]:
    """Without what Python, editors and file managers leave behind."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("[!.]*[!~]")) if path.is_file())
    return {f"{prefix}/{name}": (folder / name).read_text("utf-8") for name in names if "__pycache__" not in name.parts}


def _json(content: object) -> str:
    return json.dumps(content, indent=1, sort_keys=True) + "\n"
