"""Files of the kit that are placed as they are. One question finds all that differ."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pyinfra.api import FactBase, Host
from pyinfra.operations import files


class Digests(FactBase[dict[str, str]]):
    default = dict

    def command(self, paths: list[str]) -> str:
        return f"sha256sum {' '.join(paths)} 2>/dev/null || true"

    def process(self, output: list[str]) -> dict[str, str]:
        return {path: digest for digest, path in map(str.split, output)}


def differing(host: Host, sources: Mapping[str, Path]) -> list[str]:
    found = host.get_fact(Digests, list(sources), _sudo=True)
    return [path for path in sources if found.get(path) != hashlib.sha256(sources[path].read_bytes()).hexdigest()]


def put(sources: Mapping[str, Path], paths: list[str]) -> Iterator[Any]:
    for path in paths:
        yield from files.put._inner(str(sources[path]), path, user="root", group="root", mode="644")
