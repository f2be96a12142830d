"""Takes secrets, prompts, serial numbers, names and addresses out of what a report shows."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import SecretStr

from host.contract.secrecy import redact, secrets_among
from sparkwright.settings import PREFIX, Settings

# Accounts and hosts are often called so. To hide these words would only garble the page.
IMPERSONAL = {
    "root",
    "admin",
    "user",
    "ubuntu",
    "nvidia",
    "dgx",
    "spark",
    "sparkwright",
    "localhost",
    "127.0.0.1",
    "main",
    "gb10",
    "gpu",
    "vllm",
}
PATTERNS = {
    r"\S+@\S+ \(pid \d+\)": "someone",  # who ran a command
    r"\b[a-z][\w+.-]*://(?!127\.|localhost\b|0\.0\.0\.0)[^\s\"')]+": "<url>",
    r"[\w.+-]+@(?![0-9a-f]{12}\b)(?![\w.-]*\.service\b)[\w.:-]*\w": "<account>",  # not a model's commit, nor a unit
    r"(?<=host )\S+(?= port)|(?<=hostname )[^\s:]+": "<host>",  # as ssh says it
    r"(?<![\w.])(?:/home|/media|/run/media|/Users|/mnt/[a-z]/Users)/[^/\s]+": "/home/<name>",
    r"\b(?:sk-|hf_)[\w-]{16,}|(?<=Bearer )\S+": "<secret>",
    r"(?i)\b(?:GPU-)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b": "<id>",
    r"(?i)\bserial[ _-]?(?:number|no)?\"?\s*[:=]\s*\S+": "<serial>",
    r"(?<![\w.])(?!127\.|0\.0\.0\.0)(?:\d{1,3}\.){3}\d{1,3}(?![\w-]|\.\d)": "<address>",
    r"(?i)(?<![\w:])(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b|(?<![\w:])(?:[0-9a-f]{1,4}:)+:[0-9a-f][0-9a-f:]*": "<address>",
}
EXCEPTION = re.compile(r"\b([\w.]*(?:Error|Exception))(?:: (.*)|$)")
# What vLLM puts before each line of a traceback. An exception that stands elsewhere in a line may be part of a prompt.
PREAMBLE = re.compile(r"(\([\w -]+ pid=\d+\) )?(ERROR [\d:. -]+(\[\S+\] )?)?")
# The messages of these are about the machine. Any other's may quote the request that caused it.
ABOUT_THE_MACHINE = re.compile(r"Accelerator|OutOfMemory|Import|ModuleNotFound|\bOS|FileNotFound|Permission|EngineDead")
ABOUT_THE_GPU = re.compile(r"(CUDA|NCCL|cuBLAS|cuDNN|Triton Error|Ninja|Engine core)\b")
QUOTATION = re.compile(r"['\"{].*")
OUR_OWN = re.compile(
    r"(Killed the engine of \w+|sparkwright): .*|Segfault encountered"
    r"|(.*: Main process exited, )?code=(killed|dumped), status=\S+"
)
# The other settings are the owner's own words, which may be or hold a name.
IN_THE_KITS_WORDS = (
    *("vllm_version", "platform", "reasoning_effort", "thinking_budget", "repairs", "reasoning_parser", "tool_parser"),
    *("speculative_method", "kv_cache_dtype", "attention_backend", "graph_mode", "gate", "skip_checks", "task"),
    *("recipe", "also_serve", "bind", "model", "model_revision", "draft_model", "draft_revision"),
)


class Censor:
    def __init__(self, names: Iterable[str], secrets: Iterable[str]) -> None:
        words = {word for name in names for word in [name, *re.split(r"[\s,]+", name)] if len(word) > 1}
        personal = sorted((word for word in words if word.lower() not in IMPERSONAL), key=len, reverse=True)
        self._names = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, personal)) or '(?!)'})(?![^\W_])", re.I)
        self._secrets = sorted(secrets, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        text = redact(text, self._secrets)
        for pattern, stand_in in PATTERNS.items():
            text = re.sub(pattern, stand_in, text)
        return self._names.sub("<name>", text)


def secrets_in(settings: Settings) -> Iterator[str]:
    yield from secrets_among(settings.extra_args)
    for _, value in settings:
        inner = value.values() if isinstance(value, Mapping) else value if isinstance(value, tuple) else [value]
        yield from (each.get_secret_value() for each in inner if isinstance(each, SecretStr))


def without_prompts(line: str) -> str | None:
    """What a line of a serving engine's log says of a failure, in words that no request can have supplied."""
    if error := EXCEPTION.match(line := PREAMBLE.sub("", line, count=1)):
        kind, message = error[1], error[2] or ""
        if ABOUT_THE_MACHINE.search(kind):
            return f"{kind}: {message[:300]}"
        if ABOUT_THE_GPU.match(message):
            return f"{kind}: {QUOTATION.sub('', message)[:300]}"
        return f"{kind} (its message is left out)"
    return found[0] if (found := OUR_OWN.match(line)) else None


def only_the_kinds(cause: str) -> str:
    """Of the exceptions in a crash's cause, which does not say where in the log's lines they stood."""
    kinds = (found[1] if (found := EXCEPTION.search(line)) else without_prompts(line) for line in cause.splitlines())
    return "\n".join(filter(None, kinds)) or "(left out)"


def shown_settings(settings: Settings) -> Iterator[str]:
    for name, value in settings.public().items():
        if value not in (None, [], {}):
            yield f"{name}: {_shown(name.removeprefix(PREFIX), value)}"


def _shown(name: str, value: Any) -> str:
    if name in IN_THE_KITS_WORDS or isinstance(value, int | float):
        return json.dumps(value)
    if name == "extra_args":
        return " ".join(_flag_or_number(word) for word in value)
    if name in ("extra_env", "template_kwargs", "speculative_options"):
        return f"sets {', '.join(value)}"
    return "is set"


def _flag_or_number(word: str) -> str:
    return word.partition("=")[0] if re.fullmatch(r"--?[\w.-]+(=.*)?|[\d.]{1,7}", word, re.DOTALL) else "..."
