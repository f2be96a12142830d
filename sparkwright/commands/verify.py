import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from checks import EVERY_NAME, arguments
from sparkwright.commands import _hosts
from sparkwright.errors import BadInput

STDOUT = Path("-")


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright verify --html report.html. It exits 1 if a check fails or speed fell.")
    _hosts.add_server_option(parser)
    add = parser.add_argument
    add(
        "--only",
        type=arguments.names,
        default=[],
        metavar="A,B",
        help=f"default: each server's own, of {', '.join(EVERY_NAME)}",
    )
    add(
        "--new-baseline",
        action="store_true",
        help="compare with nothing, as after a change of speed or vectors that was meant",
    )
    add("--json", type=arguments.output, nargs="?", const=STDOUT, metavar="FILE", help="write or print {host: report}")
    add("--junit", type=arguments.output, metavar="FILE", help="write JUnit XML, one suite a host")
    add("--html", type=arguments.output, metavar="FILE", help="write a page with each host's history")


def run(args: Namespace) -> int:
    from checks.junit import as_junit
    from checks.outcome import Result
    from checks.report import Report, write
    from sparkwright.deploying.verifying import verify
    from sparkwright.reports import verify_text
    from sparkwright.reports.verify_page import verify_page

    files = [path for path in (args.json, args.junit, args.html) if path]
    if len(set(files)) < len(files):
        raise BadInput("--json, --junit and --html each need a file of their own.")
    targets, found = _hosts.servers(args), dict[str, Any]()

    def take(label: str, report: Any) -> None:
        found[label] = report
        if report and args.json != STDOUT:
            print(verify_text.text(label, report), flush=True)

    unverified = _hosts.on_each(targets, lambda host: verify(host, args.server, args.only, args.new_baseline, take))
    documents = {label: report for label, report in found.items() if report}
    # A host or server that could not be verified must show as a failure in CI, too.
    reached = {label.partition("/")[0] for label in found}
    absent = Report("", None, [Result("verify", "skip", "the checks could not run; see the log")], ["verify"])
    suites = dict.fromkeys([*found, *(target.name for target in targets if target.name not in reached)], absent)
    suites |= {name: Report.from_document(document) for name, document in documents.items()}
    texts = {args.json: json.dumps(documents, indent=2) + "\n", args.junit: as_junit(suites)}
    texts |= {args.html: verify_page(documents)} if args.html else {}
    sys.stdout.write(texts.pop(STDOUT, ""))
    written = [write(path, text) for path, text in texts.items() if path]
    return unverified or int(not all([*written, *(document["passed"] for document in documents.values())]))
