import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from sparkwright.clients import setups
from sparkwright.commands import _hosts
from sparkwright.errors import BadInput, Failure


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright connect --port 8001")
    parser.add_argument("--port", type=int, help="on this machine; default: spark_port, or any if that is taken")
    parser.add_argument("--json", action="store_true", help="print one line with base_url, api_key and model")


def run(args: Namespace) -> int:
    from sparkwright.clients import connecting
    from sparkwright.remote.tunnel import Api

    if args.port is not None and not 0 <= args.port < 65536:
        raise BadInput("--port takes a port number.")
    target = _hosts.the_one(_hosts.servers(args))

    def announce(api: Api) -> None:
        fields = {"base_url": api.base_url, "api_key": api.api_key, "model": api.model}
        print(json.dumps(fields) if args.json else client_setups(*fields.values()), flush=True)
        print(f"\n{target.name} answers at {api.base_url} until you press Ctrl-C.", file=sys.stderr)

    with suppress(KeyboardInterrupt):
        connecting.hold(target, args.port, announce)
    return 0


def client_setups(base_url: str, key: str, model: str) -> str:
    """The context length is the server's own, which differs from the inventory's after a rollback."""
    from sparkwright.measure.locations import Url

    context = Url(base_url, key, model).visit(lambda server: server.probe().context_length())
    if context is None:
        raise Failure("The server does not state its context length. See `sparkwright status`, or use --json.")
    return setups.instructions(base_url, key, model, context)
