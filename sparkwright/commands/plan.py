from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright plan --limit spark1. It exits 1 if a deploy would be refused.")
    _hosts.add_data_option(parser)


def run(args: Namespace) -> int:
    from sparkwright.roles import plan

    def show(host: _hosts.Host) -> None:
        lines = plan.describe(host, lambda warning: print(f"{host.name}: {warning}"))
        print(f"{host.name}:", *(f"  {line}" for line in lines or ["Nothing to change."]), sep="\n")

    return _hosts.on_each(_hosts.chosen(args, overrides=_overrides(args.data)), show)


def _overrides(pairs: list[str]) -> dict[str, object]:
    """Read by pyinfra's own function, so that the plan is that of `deploy --data`."""
    from pyinfra_cli.util import parse_cli_arg

    if not all("=" in pair for pair in pairs):
        raise BadInput("--data takes KEY=VALUE.")
    return {key: parse_cli_arg(value) for key, value in (pair.split("=", 1) for pair in pairs)}
