import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from sparkwright.commands import _hosts


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright doctor. It exits 1 if a deploy would be refused.")
    parser.add_argument("--json", action="store_true", help="print {host: [finding]}")
    parser.add_argument(
        "--measure-link", action="store_true", help="load a cluster's link for a few seconds, with iperf3"
    )


def run(args: Namespace) -> int:
    from sparkwright.roles import preflight
    from sparkwright.roles.link import speed

    found: dict[str, list[preflight.Finding]] = {}

    def examine(host: _hosts.Host) -> None:
        found[host.name] = preflight.diagnose(host)
        if args.measure_link:
            found[host.name] += speed.measure(host)

    unreachable = _hosts.on_each(_hosts.chosen(args), examine)
    if args.json:
        print(json.dumps({name: list(map(asdict, findings)) for name, findings in found.items()}, indent=2))
    else:
        for name, findings in found.items():
            print(f"{name}:", *(f"  {finding}" for finding in findings), sep="\n")
    return unreachable or int(any(finding.level == "stop" for findings in found.values() for finding in findings))
