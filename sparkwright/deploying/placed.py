"""Files of the kit that are placed as they are. The survey has their hashes, so an idle deploy asks nothing more."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pyinfra.api import Host
from pyinfra.operations import files

from . import survey

Files = Mapping[Path, Path]


def differing(host: Host, sources: Files) -> Files:
    return {path: source for path, source in sources.items() if not survey.has_file(host, path, source.read_bytes())}


def put(sources: Files) -> Iterator[object]:
    for path, source in sources.items():
        yield from files.put._inner(str(source), str(path), user="root", group="root", mode="644")


def preview(host: Host, sources: Files) -> Iterator[str]:
    if (status := survey.holdings(host).status) and status.release:  # a first deploy places them all anyway
        for path in differing(host, sources):
            yield f"Rewrite {path}, which was edited by hand or is from another version of the kit."
