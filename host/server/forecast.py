"""Runs a release's dry run, and reads what its vLLM expects of the start."""

import json
import re
import subprocess
from dataclasses import dataclass

from host.contract import wire
from host.contract.errors import Problem
from host.contract.memory import gib
from host.contract.wording import Say
from host.records.releases import Release

from . import crash

DRY_RUN_SECONDS = 600


@dataclass(frozen=True)
class Build:
    """One of FlashInfer's modules, ready for ninja."""

    title: str
    file: str
    mutex: str  # the engine holds this file's lock while it builds the module


@dataclass(frozen=True)
class Forecast:
    weight_bytes: int
    cache_bytes: dict[int, int]  # of one request, by its tokens
    kernels: list[str]
    graph_tokens: int
    builds: list[Build]

    def __str__(self) -> str:
        context = max(self.cache_bytes)
        graphs = f"graphs for up to {self.graph_tokens} tokens a step" if self.graph_tokens else "no graphs"
        return (
            f"vLLM expects {gib(self.weight_bytes)} of weights, {gib(self.cache_bytes[context])} of cache "
            f"for a context of {context:,} tokens, and {graphs}, on {', '.join(self.kernels)}"
        )


def ask(candidate: Release, say: Say) -> Forecast | None:
    """Raises if vLLM or the guard refuses the release. None where vLLM cannot say without the GPU."""
    with candidate.python("-m", "dry_run", *candidate.arguments) as process:
        try:
            output = candidate.redact(process.communicate(timeout=DRY_RUN_SECONDS)[0])
        except subprocess.TimeoutExpired as error:
            process.kill()
            raise Problem(f"vLLM did not load within {DRY_RUN_SECONDS} s. Run `sparkwright doctor`.") from error
    if process.returncode:
        refusals = re.findall(r"^sparkwright: (.*)", output, re.MULTILINE)
        if refusals:
            raise Problem("\n".join(refusals))
        last_words = crash.telling_lines(output.splitlines())
        raise Problem("\n".join(["The dry run crashed while starting.", *last_words]), "crash")
    for reason in re.findall(r"^sparkwright has no forecast: (.*)", output, re.MULTILINE):
        say(f"vLLM cannot size this model without the GPU, so the start will show whether it fits ({reason})")
    return read(output)


def read(output: str) -> Forecast | None:
    line = re.search(r"^sparkwright forecast: (.*)", output, re.MULTILINE)
    return wire.parse(Forecast, json.loads(line[1])) if line else None
