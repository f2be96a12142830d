"""Packs the supervisor and the installer into one file, which the host can replace atomically."""

import io
import zipfile
from functools import cache

from sparkwright import KIT
from sparkwright.release import read_tree


@cache
def build() -> bytes:
    sources = {
        "__main__.py": (KIT / "host/__main__.py").read_text("utf-8"),
        "host/__init__.py": "",
        "host/survey.py": (KIT / "host/survey.py").read_text("utf-8"),
        **read_tree(KIT / "host/supervisor", "host/supervisor"),
        **read_tree(KIT / "host/installer", "host/installer"),
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in sources.items():
            archive.writestr(zipfile.ZipInfo(name), text)  # undated, so that the same code gives the same bytes
    return packed.getvalue()
