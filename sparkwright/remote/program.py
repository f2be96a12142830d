"""Packs the host's code into one file, which the host can replace atomically."""

import io
import zipfile
from functools import cache
from pathlib import Path

from pyinfra.api import Host

from sparkwright import KIT, remote
from sparkwright.release import read_tree


@cache
def build() -> bytes:
    sources = {"__main__.py": (KIT / "host/__main__.py").read_text("utf-8"), "host/__init__.py": ""}
    sources["host/answers.py"] = (KIT / "host/answers.py").read_text("utf-8")
    for room in ("contract", "system", "records", "server", "supervisor", "box", "installer"):
        sources |= read_tree(KIT / "host" / room, f"host/{room}")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in sources.items():
            archive.writestr(zipfile.ZipInfo(name), text)  # undated, so that the same code gives the same bytes
    return packed.getvalue()


def upload(host: Host, path: Path) -> None:
    remote.write(host, path, build(), 0o644)
