import json
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

from checks import NAMES, arguments
from host.contract.replies import follow
from sparkwright.commands import _hosts
from sparkwright.errors import BadInput, Failure

STDOUT = Path("-")


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright verify --html report.html. It exits 1 if a check fails or speed fell.")
    add = parser.add_argument
    add("--only", type=arguments.names, default=[], metavar="A,B", help=f"default: all of {', '.join(NAMES)}")
    add(
        "--new-baseline", action="store_true", help="compare with nothing, as after a change that is meant to be slower"
    )
    add("--json", type=arguments.output, nargs="?", const=STDOUT, metavar="FILE", help="write or print {host: report}")
    add("--junit", type=arguments.output, metavar="FILE", help="write JUnit XML, one suite a host")
    add("--html", type=arguments.output, metavar="FILE", help="write a page with each host's history")


def run(args: Namespace) -> int:
    from checks.junit import as_junit
    from checks.outcome import Result
    from checks.report import Report, write
    from sparkwright import remote
    from sparkwright.remote import status_text
    from sparkwright.reports.verify_page import verify_page

    files = [path for path in (args.json, args.junit, args.html) if path]
    if len(set(files)) < len(files):
        raise BadInput("--json, --junit and --html each need a file of their own.")
    documents: dict[str, Any] = {}

    def verify(host: _hosts.Host) -> None:
        supervisor = remote.supervisor(host)
        supervisor.request_verification(only=args.only, new_baseline=args.new_baseline)
        ended = follow(supervisor.watch_verification, partial(print, f"[{host.name}]", file=sys.stderr))
        if ended.report is None:
            raise Failure(ended.error)
        documents[host.name] = ended.report
        if args.json != STDOUT:
            results = Report.from_document(ended.report).as_text()
            print(status_text.verification(host.name, ended.report, results), flush=True)

    unverified = _hosts.on_each(_hosts.servers(args), verify)
    # A host that could not be verified must show as a failure in CI, too.
    absent = Report("", None, [Result("verify", "skip", "the checks could not run; see the log")], ["verify"])
    suites = dict.fromkeys((target.name for target in _hosts.servers(args)), absent)
    suites |= {name: Report.from_document(document) for name, document in documents.items()}
    texts = {args.json: json.dumps(documents, indent=2) + "\n", args.junit: as_junit(suites)}
    texts |= {args.html: verify_page(documents)} if args.html else {}
    sys.stdout.write(texts.pop(STDOUT, ""))
    written = [write(path, text) for path, text in texts.items() if path]
    return unverified or int(not all([*written, *(document["passed"] for document in documents.values())]))
