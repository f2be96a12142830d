"""`python -m checks`: from flags to an exit status."""

import argparse
import sys
import threading

from . import BY_TASK, arguments
from .junit import as_junit
from .probe import Endpoint
from .report import Report, write
from .runner import Runner

INTERRUPTED = 130


def main(argv: list[str], prog: str = "python -m checks") -> int:
    try:
        args = arguments.parse(argv, prog)
    except SystemExit as stop:
        return int(stop.code or 0)
    return run(args)


def run(args: argparse.Namespace) -> int:
    try:
        report = _run(args)
    except KeyboardInterrupt:
        print("interrupted; no report was written", file=sys.stderr)
        return INTERRUPTED
    files = {args.json: report.as_json(), args.junit: as_junit({"checks": report})}
    written = [write(path, text) for path, text in files.items() if path]
    encoding = sys.stdout.encoding or "utf-8"
    if not args.progress_only:
        print(report.as_text().encode(encoding, "backslashreplace").decode(encoding), flush=True)
    return 0 if report.passed and all(written) else 1


def _run(args: argparse.Namespace) -> Report:
    root = args.url.rstrip("/").removesuffix("/v1")
    endpoint = Endpoint(root, args.key, args.model, args.timeout, threading.Semaphore(args.jobs), args.baseline)
    endpoint.task = args.task
    skipped = [] if args.only else args.skip
    runner = Runner(endpoint, args.save_dir, skipped)
    warm_up = runner.warm_up() if args.warm_up or args.warm_up_only else None
    results = [] if args.warm_up_only else runner.run(args.only or BY_TASK[args.task])
    passed_before = args.baseline.passed_names if args.baseline else []
    required = [*(args.only or ()), *(name for name in passed_before if name not in skipped)]
    changes = args.baseline.changes(endpoint.model, results) if args.baseline else None
    return Report(args.url, endpoint.model, results, required, warm_up, changes)
