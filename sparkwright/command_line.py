"""The `vllm serve` line that a host would run, as far as it is known without connecting."""

import re
import shlex
from typing import NamedTuple

from host.supervisor import paths
from host.supervisor.errors import redact
from sparkwright import serve
from sparkwright.target import Target

MASK = "**********"
SECRET_FLAG = re.compile(r"-[\w.-]*(token|key|secret|password)")
# Preflight finds the real ones.
UNKNOWN_LINK = [serve.Node(f"<{node} address>", f"<{node} interface>", []) for node in ("head", "worker")]


class CommandLine(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]

    def for_a_shell(self) -> str:
        lines = [f"  {name}={shlex.quote(value)}" for name, value in self.environment.items()]
        lines.append("  vllm serve")
        for argument in self.arguments:
            if argument.startswith("-"):
                lines.append("   ")
            lines[-1] += f" {shlex.quote(argument)}"
        return " \\\n".join(lines)


def of(target: Target) -> CommandLine:
    """With secrets masked."""
    settings = target.settings
    arguments, environment = serve.arguments(settings, _model_path(target)), serve.environment(settings)
    if target.cluster:
        node = serve.per_node(settings, UNKNOWN_LINK)["worker" if target.is_worker else "head"]
        arguments += node["arguments"]
        environment |= node["environment"]
    return CommandLine(_masked(arguments), environment | dict.fromkeys(settings.extra_env, MASK))


def _model_path(target: Target) -> str:
    model, revision = target.settings.model, target.settings.model_revision
    if model.startswith("/"):
        return model
    commit = revision if re.fullmatch(r"[0-9a-f]{40}", revision) else f"<commit of {revision}>"
    return f"{paths.CHECKPOINTS}/models--{model.replace('/', '--')}/snapshots/{commit}"


def _masked(arguments: list[str]) -> list[str]:
    shown = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        flag, equals, _ = argument.partition("=")
        if equals and SECRET_FLAG.fullmatch(flag):
            shown.append(f"{flag}={MASK}")
        elif SECRET_FLAG.fullmatch(before) and not argument.startswith("-"):
            shown.append(MASK)
        else:
            shown.append(redact(argument, []))
    return shown
