import json
from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright settings --limit spark1")
    parser.add_argument("--serve", action="store_true", help="show the `vllm serve` line that each host would run")
    parser.add_argument(
        "--json", action="store_true", help="print {host: {setting: value}}, or {host: {arguments, environment}}"
    )


def run(args: Namespace) -> int:
    if args.serve:
        return _show_command_lines(args)
    resolved = {target.name: target.settings.public() for target in _hosts.chosen(args)}
    if args.json:
        print(json.dumps(resolved, indent=2))
        return 0
    for host, settings in resolved.items():
        print(f"{host}:", *(f"  {name}: {json.dumps(value)}" for name, value in settings.items()), sep="\n")
    return 0


def _show_command_lines(args: Namespace) -> int:
    from sparkwright.release import shown

    lines = {target.name: shown.command_line(target.settings, target.is_worker) for target in _hosts.sparks(args)}
    if args.json:
        print(json.dumps(lines, default=vars, indent=2))
        return 0
    for host, line in lines.items():
        print(f"{host}:\n{shown.for_a_shell(line)}")
    return 0
