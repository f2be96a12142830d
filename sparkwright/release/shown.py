"""The `vllm serve` line that a host would run, as far as it is known without connecting."""

import re
import shlex

from host.contract import paths
from host.contract.manifest import CommandLine
from host.contract.secrecy import MASK, masked
from host.contract.servers import MAIN, Server
from sparkwright.release import demand, serve, sources
from sparkwright.release.parallelism import TENSOR
from sparkwright.settings import Settings

# A deploy finds the real ones, from the link.
HEAD, WORKER = (serve.Node(f"<{node} address>", f"<{node} interface>", []) for node in ("head", "worker"))
MAY_BE_A_PIPELINE = (
    "A cluster's lines are shown with tensor parallelism. A deploy reads the model, and makes a pipeline instead "
    "if the number of nodes does not divide it."
)


def command_line(settings: Settings, server: Server = MAIN, rank: int = 0, nodes: int = 1) -> CommandLine:
    """With secrets masked."""
    arguments, environment = serve.arguments(settings, *map(_path, sources.of(settings))), serve.environment(settings)
    if demand.of(settings, 0, server).has_a_fixed_cache:
        arguments += ["--kv-cache-memory-bytes", "<the rest of its share>"]
    if nodes > 1:
        node = list(serve.per_node(settings, [HEAD] + [WORKER] * (nodes - 1), TENSOR).values())[rank]
        arguments += node.arguments
        environment |= node.environment
    return CommandLine(
        masked([*arguments, *server.listening_arguments]), environment | dict.fromkeys(settings.extra_env, MASK)
    )


def for_a_shell(line: CommandLine) -> str:
    rows = [f"  {name}={shlex.quote(value)}" for name, value in line.environment.items()]
    rows.append("  vllm serve")
    for argument in line.arguments:
        if argument.startswith("-"):
            rows.append("   ")
        rows[-1] += f" {shlex.quote(argument)}"
    return " \\\n".join(rows)


def _path(source: sources.Source) -> str:
    if source.is_directory:
        return source.model
    commit = source.revision if re.fullmatch(r"[0-9a-f]{40}", source.revision) else f"<commit of {source.revision}>"
    return f"{paths.CHECKPOINTS}/{source.repository}/snapshots/{commit}"
