from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright plan --limit spark1. It exits 1 if a deploy would be refused.")


def run(args: Namespace) -> int:
    from roles import preflight, preview, router
    from sparkwright import connections

    def show(host: _hosts.Host) -> None:
        target, lines = connections.target_of(host), []
        if target.serves:
            plan = preflight.judge(host, target, lambda warning: print(f"{host.name}: {warning}"))
            lines = preview.describe(host, plan)
        lines += router.preview(host, target)
        print(f"{host.name}:", *(f"  {line}" for line in lines or ["Nothing to change."]), sep="\n")

    return connections.on_each(_hosts.chosen(args), show)
