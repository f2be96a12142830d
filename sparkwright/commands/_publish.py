"""Hands over the results: to the files that were asked for, then to the terminal."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Callable

from checks.outcome import Json
from checks.report import write


def publish(args: Namespace, report: Json, text: str, page: Callable[[Json], str]) -> bool:
    """Whether every file was written."""
    written = [
        not args.json or write(args.json, json.dumps(report, indent=2) + "\n"),
        not args.html or write(args.html, page(report)),
    ]
    harmless = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)  # a server chooses its model's name
    encoding = sys.stdout.encoding or "utf-8"
    print(harmless.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return all(written)
