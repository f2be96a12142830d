"""What a deploy would change on a host, in the user's terms. It asks the roles' own questions, and only reads."""

import difflib
import json
from collections.abc import Iterator
from typing import Any

from pyinfra.api import Host
from pyinfra.facts.server import Command

from host.supervisor import paths
from host.supervisor.errors import Problem
from host.supervisor.release import MANIFEST, secrets_id
from roles import base, bundle, checkpoint, placed, runtime, service, survey, verify
from roles.base import packages
from roles.plan import Plan
from sparkwright import network, release, remote
from sparkwright.settings import Settings

TEMPLATE = "chat_template.jinja"


def describe(host: Host, plan: Plan) -> list[str]:
    status, weights = survey.of(host).supervisor.get("status", {}), checkpoint.recorded(host, plan)
    now = status and status["release"] and remote.supervisor(host, "describe-release", release_id=status["release"])
    release_id, files = release.build(plan.settings, plan.runtime, weights, plan.nodes) if weights else (None, {})
    lines = [*_installs(host, plan, weights)]
    repairs = [*_repairs(host, now)] if now else []
    if now and release_id != status["release"]:
        differences = [*_settings(plan.settings, now), *_template(plan.settings, now)]
        differences += ["Checkpoint: its files changed."] if weights and weights != now["checkpoint"] else []
        lines += differences or (["The kit's own files, or the lock, changed."] if weights else [])
    if (paths.VERIFY_TIMER in survey.of(host).enabled) != plan.settings.verify_timer:
        lines.append(f"Turn the daily verification {'on' if plan.settings.verify_timer else 'off'}.")
    restarts_for_repair = bool(now and now["edited"]) or any(paths.ENGINE_UNIT in line for line in repairs)
    if verify.is_settled(status, release_id) and not restarts_for_repair:
        return [*lines, *repairs, "The engine keeps running."] if lines or repairs else []

    gate = ", ".join(plan.settings.gate)
    if status and status["activating"]:
        ending = f"The deploy first follows the activation of {status['activating']}, which is under way."
    elif not now or not (status["healthy"] or status["engine"] == "active"):
        ending = f"The engine starts, and must pass {gate}."
    elif files and json.loads(files[MANIFEST])["engine"] == now["engine"] and _is_sound(status, restarts_for_repair):
        ending = f"The engine keeps running, and must pass {gate}."
    else:
        ending = f"The engine RESTARTS, and must pass {gate}; if it does not, the host goes back."
    return [*lines, *repairs, ending]


def _is_sound(status: Any, repaired: bool) -> bool:
    return bool(status["verdict"] and status["verdict"]["passed"] and not repaired)


def _installs(host: Host, plan: Plan, weights: Any) -> Iterator[str]:
    settings = plan.settings
    if missing := packages.missing(host, packages.ALL):
        yield f"Install system packages: {', '.join(missing)}."
    if not runtime.has_runtime(host, plan):
        size = "" if plan.bundle else ", about 4 GB to download"
        yield f"Install vLLM {settings.vllm_version}: {plan.lock.count('==')} wheels{size}."
    if plan.bundle and (names := bundle.lacking(host, plan)):
        yield f"Send {sum(plan.bundle.files[name].size for name in names) / 1e6:,.0f} MB from {plan.bundle.folder}."
    elif settings.model.startswith("/"):
        yield from [f"Hash the files in {settings.model}."] if weights is None else []
    elif weights is None or checkpoint.may_have_moved(plan, weights):
        yield from _download(host, plan, weights)


def _download(host: Host, plan: Plan, weights: Any) -> Iterator[str]:
    model, revision = plan.settings.model, plan.settings.model_revision
    if plan.pinned_files:
        sizes = {pin["sha256"]: pin["size"] for pin in plan.pinned_files.values()}
    else:
        with network.on_this_machine(plan.settings):
            from host.installer import hub

            try:
                with hub.explained(model, revision):
                    commit, files = hub.resolve(model, revision, None)
            except Problem as problem:
                yield f"Look up {model} at {revision}. From this machine that fails: {problem}"
                return
        if weights and weights["commit"] == commit:
            return
        sizes = {file.blob: file.size for file in files}
    listing = f"find {paths.CHECKPOINTS}/models--{model.replace('/', '--')}/blobs -type f -printf '%f %s\\n'"
    found = str(host.get_fact(Command, f"{listing} 2>/dev/null || true", _sudo=True) or "").splitlines()
    here = sum(int(size) for name, size in map(str.split, found) if name.removesuffix(paths.PARTIAL) in sizes)
    restart = "" if weights is None else " It has moved, so the engine RESTARTS, whatever follows."
    yield f"Download {model} at {revision}: {(sum(sizes.values()) - here) / 1e6:,.0f} MB.{restart}"


def _repairs(host: Host, now: Any) -> Iterator[str]:
    yield from (f"Restore {paths.CURRENT / name}, which was edited by hand." for name in now["edited"])
    for path in placed.differing(host, base.DROP_INS | service.UNITS):
        yield f"Rewrite {path}, which was edited by hand or is from another version of the kit."
    yield from (f"Set aside {path}, which was added by hand." for path in survey.of(host).overrides)
    if not survey.of(host).has_supervisor:
        yield "Update the supervisor."


def _settings(settings: Settings, now: Any) -> Iterator[str]:
    then = now["settings"]
    changed = {name: value for name, value in release.own_settings(settings).items() if then.get(name, value) != value}
    for name, value in changed.items():
        yield f"{name}: {json.dumps(then[name])} -> {json.dumps(value)}"
    secrets = {name: value.get_secret_value() for name, value in settings.extra_env.items()}
    if "spark_extra_env" not in changed and secrets_id(secrets) != now["secrets"]:
        yield "spark_extra_env: a value changes."


def _template(settings: Settings, now: Any) -> Iterator[str]:
    before, after = now["template"].splitlines(), release.template(settings).splitlines()
    yield from difflib.unified_diff(before, after, f"{TEMPLATE} on the host", TEMPLATE, n=1, lineterm="")
