import json
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from sparkwright.commands import _hosts

if TYPE_CHECKING:
    from sparkwright.inventory.target import Target


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright settings --limit spark1")
    parser.add_argument("--serve", action="store_true", help="show the `vllm serve` line that each host would run")
    parser.add_argument(
        "--json", action="store_true", help="print {host: {setting: value}}, or {host: {arguments, environment}}"
    )


def run(args: Namespace) -> int:
    if args.serve:
        return _show_command_lines(args)
    resolved = {label: each.settings.public() for label, each in _by_server(_hosts.chosen(args)).items()}
    if args.json:
        print(json.dumps(resolved, indent=2))
        return 0
    for host, settings in resolved.items():
        print(f"{host}:", *(f"  {name}: {json.dumps(value)}" for name, value in settings.items()), sep="\n")
    return 0


def _show_command_lines(args: Namespace) -> int:
    from sparkwright.release import shown

    targets = _by_server(_hosts.sparks(args))
    lines = {
        label: shown.command_line(each.settings, each.server, each.rank, len(each.cluster))
        for label, each in targets.items()
    }
    if any(len(each.cluster) > 1 for each in targets.values()):
        print(shown.MAY_BE_A_PIPELINE, file=sys.stderr)
    if args.json:
        print(json.dumps(lines, default=vars, indent=2))
        return 0
    for host, line in lines.items():
        print(f"{host}:\n{shown.for_a_shell(line)}")
    return 0


def _by_server(targets: "list[Target]") -> "dict[str, Target]":
    return {server.on(each.name): each.for_server(server) for each in targets for server in each.servers}
