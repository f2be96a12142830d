"""Files of the kit that are placed as they are."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pyinfra.api import Host
from pyinfra.operations import files

from roles import survey


def differing(host: Host, sources: Mapping[str, Path]) -> list[str]:
    found = survey.of(host).digests
    return [path for path in sources if found.get(path) != hashlib.sha256(sources[path].read_bytes()).hexdigest()]


def put(sources: Mapping[str, Path], paths: list[str]) -> Iterator[Any]:
    for path in paths:
        yield from files.put._inner(str(sources[path]), path, user="root", group="root", mode="644")
