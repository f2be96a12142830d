from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright plan --limit spark1. It exits 1 if a deploy would be refused.")


def run(args: Namespace) -> int:
    from roles import plan

    def show(host: _hosts.Host) -> None:
        lines = plan.describe(host, lambda warning: print(f"{host.name}: {warning}"))
        print(f"{host.name}:", *(f"  {line}" for line in lines or ["Nothing to change."]), sep="\n")

    return _hosts.on_each(_hosts.chosen(args), show)
