from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright stop --limit spark1")


def run(args: Namespace) -> int:
    from sparkwright import remote
    from sparkwright.deploying import lease

    def stop(host: _hosts.Host) -> None:
        with lease.held(host):
            remote.supervisor(host).stop(by=lease.holder())
        print(f"{host.name}: Stopped. It stays so, through reboots, until `sparkwright start` or a deploy.")

    return _hosts.on_each(_hosts.servers(args, Purpose.RESCUE), stop)
