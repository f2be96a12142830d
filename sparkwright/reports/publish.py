"""Writes a measurement's results to the files that were asked for, then prints them."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from checks.outcome import Json
from sparkwright import user_files


def publish(
    report: Json,
    text: Callable[[Json], str],
    page: Callable[[Json], str],
    json_file: Path | None,
    html_file: Path | None,
) -> bool:
    """Whether every file was written."""
    written = [
        not json_file or _write(json_file, json.dumps(report, indent=2) + "\n"),
        not html_file or _write(html_file, page(report)),
    ]
    printable = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text(report))  # a server chooses its model's name
    encoding = sys.stdout.encoding or "utf-8"
    print(printable.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return all(written)


def _write(path: Path, text: str) -> bool:
    """A full disk is reported, and the results of a long run are still printed."""
    try:
        user_files.write(path, text)
    except OSError as error:
        print(f"cannot write {path}: {error.strerror}", file=sys.stderr)
        return False
    return True
