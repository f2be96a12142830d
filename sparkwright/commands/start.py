from argparse import ArgumentParser, Namespace

from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright start --limit spark1")


def run(args: Namespace) -> int:
    from sparkwright import remote
    from sparkwright.deploying.activate import activate_by_hand
    from sparkwright.remote import status_text

    def start(host: _hosts.Host) -> None:
        status = remote.supervisor(host).status()
        if status.healthy and status.verified and not status.stopped:
            print(f"{host.name}: {status_text.how_to_connect(status)}")
        elif status.good_releases:
            activate_by_hand(host, status.good_releases[0])
        else:
            raise Failure("No release has been verified on this host. Run `sparkwright deploy`.")

    return _hosts.on_each(_hosts.servers(args, Purpose.RESCUE), start)
