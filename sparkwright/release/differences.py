"""What differs between two releases, in words. It reads the settings that any kit has stored with a release."""

import json
import re
import shlex
from typing import Any, NamedTuple

from host.contract.replies import Description
from host.contract.secrecy import masked
from host.contract.wire import Json
from sparkwright.release.platforms import PLATFORMS
from sparkwright.settings import OUTSIDE_A_RELEASE, PREFIX
from sparkwright.settings.layers import DEFAULT_BUDGETS

# These come first, in this order. Any other setting goes by its own name.
LABELS = {
    "recipe": "Recipe",
    "task": "Task",
    "model": "Model",
    "vllm_version": "vLLM",
    "speculative_tokens": "Drafts",
    "speculative_options": "Draft options",
    "max_model_len": "Context",
    "max_num_seqs": "Requests at once",
    "served_model_name": "Name for clients",
    "kv_cache_dtype": "Cache type",
    "memory_floor_gib": "Memory floor in GiB",
    "max_body_mib": "Largest body in MiB",
    "skip_checks": "Skipped checks",
    "extra_args": "Extra arguments",
    "extra_env": "Extra variables",
}
UNSET = {"template": "the kit's", "max_model_len": "the model's own", "cluster": "none"}
TOLD_WITH_ANOTHER = ("model_revision", "speculative_method", "draft_model", "draft_revision")
ONLY_ON_A_GPU = ("kv_cache_dtype", "attention_backend", "max_image_pixels")
ONLY_THE_KIT = "other files of the kit, or another lock"


class Change(NamedTuple):
    what: str
    before: str
    after: str


def of_settings(before: Description, after: Description) -> list[Change]:
    """Without settings that have no effect afterwards, or that one of the two kits did not know."""
    then, now = _by_bare_name(before.settings), _by_bare_name(after.settings)
    left_out = {"format", *OUTSIDE_A_RELEASE, *TOLD_WITH_ANOTHER, *_without_effect(now)}
    names = [name for name in dict.fromkeys([*LABELS, *now]) if name in then and name in now and name not in left_out]
    changes = (Change(_label(name), _value(name, then), _value(name, now)) for name in names)
    return [change for change in changes if change.before != change.after]


def of_contents(before: Description, after: Description) -> list[str]:
    """What differs under the same settings. Each phrase can follow "It has"."""
    told = {change.what for change in of_settings(before, after)}
    parts: dict[str, tuple[object, object, str]] = {
        "model": (before.checkpoint, after.checkpoint, "other files of the model"),
        "speculative_tokens": (before.drafter, after.drafter, "other files of the drafter"),
        "template": (before.template, after.template, "another text in the template"),
        "extra_env": (before.secrets, after.secrets, f"another value in {PREFIX}extra_env"),
    }
    untold = (part for name, part in parts.items() if _label(name) not in told)
    return [words for then, now, words in untold if then and now and then != now]


def _by_bare_name(stored: Json) -> Json:
    return {name.removeprefix(PREFIX): value for name, value in stored.items()}


def _without_effect(settings: Json) -> list[str]:
    platform = PLATFORMS.get(settings.get("platform", ""))
    has_budgets = "budget" in settings.get("repairs", ())
    return [*(() if platform and platform.gpu else ONLY_ON_A_GPU), *(() if has_budgets else ["thinking_budget"])]


def _label(name: str) -> str:
    return LABELS.get(name) or name.replace("_", " ").capitalize()


def _value(name: str, settings: Json) -> str:
    value = settings[name]
    if value is None:
        return UNSET.get(name, "automatic")
    match name:
        case "model":
            return _checkpoint(value, settings["model_revision"])
        case "speculative_tokens":
            return _drafts(settings) if value else "off"
        case "max_model_len":
            return f"{value:,} tokens"
        case "thinking_budget":
            return _budgets(value)
        case "extra_args":
            return shlex.join(masked(value)) or "none"  # an earlier kit stored its secrets in clear
        case "extra_env":
            return _plain(sorted(value))
    return _plain(value)


def _checkpoint(model: str, revision: str) -> str:
    if model.startswith("/"):
        return model
    return f"{model} at {revision[:12] if re.fullmatch('[0-9a-f]{40}', revision) else revision}"


def _drafts(settings: Json) -> str:
    method = settings.get("speculative_method", "mtp")  # the first kit knew no other
    words = f"{settings['speculative_tokens']} a step by {method}"
    if settings.get("draft_model"):
        return f"{words}, from {_checkpoint(settings['draft_model'], settings['draft_revision'])}"
    return words


def _budgets(budgets: dict[str, int]) -> str:
    shown = {effort: f"{budgets[effort]:,}" if budgets[effort] >= 0 else "no limit" for effort in DEFAULT_BUDGETS}
    if len(set(shown.values())) == 1:
        return shown["low"]
    return ", ".join(f"{effort} {tokens}" for effort, tokens in shown.items())


def _plain(value: Any) -> str:
    match value:
        case bool():
            return "on" if value else "off"
        case int():
            return f"{value:,}"
        case list():
            return ", ".join(value) or "none"
        case dict():
            return _plain([f"{key}={json.dumps(each, sort_keys=True)}" for key, each in sorted(value.items())])
    return str(value)
