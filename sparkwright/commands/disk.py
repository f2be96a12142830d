from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright disk --free --limit spark1")
    parser.add_argument("--free", action="store_true", help="remove what no current release or its way back needs")
    _hosts.add_yes_option(parser)


def run(args: Namespace) -> int:
    from host.contract.wording import size_of
    from sparkwright import remote
    from sparkwright.deploying import lease
    from sparkwright.reports.disk_text import disk_text, unneeded_size

    def show(host: _hosts.Host) -> None:
        print(disk_text(host.name, remote.supervisor(host).stored()), flush=True)

    def free(host: _hosts.Host) -> None:
        with lease.held(host):  # what a deploy has just fetched belongs to no release yet
            print(disk_text(host.name, stored := remote.supervisor(host).stored()), flush=True)
            if not any(each.is_unneeded for each in stored):
                print(f"{host.name}: There is nothing to remove.")
            elif _hosts.agrees(args, f"Remove what is unneeded from {host.name}?"):
                remote.supervisor(host).free_disk()
                print(f"{host.name}: Freed {size_of(unneeded_size(stored))}.")
            else:
                raise Failure("Nothing was removed.")

    return _hosts.on_each(_hosts.sparks(args, Purpose.RESCUE), free if args.free else show)
