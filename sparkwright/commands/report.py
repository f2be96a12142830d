import sys
from argparse import ArgumentParser, Namespace
from importlib.metadata import version

from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright report --limit spark1 >report.md")


def run(args: Namespace) -> int:
    from sparkwright.reporting import gathering, page

    kit = f"sparkwright {version('sparkwright')}, on {sys.platform} with Python {sys.version.split()[0]}"
    found = [gathering.gather(target) for target in _hosts.sparks(args, Purpose.RESCUE)]
    print("\n\n".join(page.page(f"Host {number}, read by {kit}", each) for number, each in enumerate(found, 1)))
    print("Secrets, prompts, names and addresses are left out. Still, read it before you send it.", file=sys.stderr)
    return int(any(each.readings is None for each in found))
