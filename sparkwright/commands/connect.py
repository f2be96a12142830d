import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from sparkwright.commands import _hosts
from sparkwright.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright connect --port 8001")
    parser.add_argument("--port", type=int, help="on this machine; default: spark_port, or any if that is taken")
    parser.add_argument("--json", action="store_true", help="print one line with base_url, api_key, model and servers")


def run(args: Namespace) -> int:
    from sparkwright.clients import connecting, setups
    from sparkwright.remote.tunnel import Api

    if args.port is not None and not 0 <= args.port < 65536:
        raise BadInput("--port takes a port number.")
    target = _hosts.the_one(_hosts.servers(args))

    def announce(api: Api) -> None:
        fields = {"base_url": api.base_url, "api_key": api.api_key, "model": api.model}
        offered = setups.offers(api.statuses)
        if args.json:
            servers = {offer.server.name: {"model": offer.model, "task": offer.task} for offer in offered}
            print(json.dumps({**fields, "servers": servers}), flush=True)
        else:
            print(connecting.client_setups(api.base_url, api.api_key, api.model, offered), flush=True)
        print(f"\n{target.name} answers at {api.base_url} until you press Ctrl-C.", file=sys.stderr)

    with suppress(KeyboardInterrupt):
        connecting.hold(target, args.port, announce)
    return 0
