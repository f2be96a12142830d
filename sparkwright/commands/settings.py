import json
from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright settings --limit spark1")
    parser.add_argument("--json", action="store_true", help="print {host: {setting: value}}")


def run(args: Namespace) -> int:
    resolved = {target.name: target.settings.public() for target in _hosts.chosen(args)}
    if args.json:
        print(json.dumps(resolved, indent=2))
        return 0
    for host, settings in resolved.items():
        print(f"{host}:", *(f"  {name}: {json.dumps(value)}" for name, value in settings.items()), sep="\n")
    return 0
