from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright plan --limit spark1. It exits 1 if a deploy would be refused.")


def run(args: Namespace) -> int:
    from roles import preflight, preview
    from sparkwright import connections

    def show(host: _hosts.Host) -> None:
        plan = preflight.judge(host, connections.target_of(host), lambda warning: print(f"{host.name}: {warning}"))
        print(f"{host.name}:", *(f"  {line}" for line in preview.describe(host, plan)), sep="\n")

    return connections.on_each(_hosts.chosen(args), show)
