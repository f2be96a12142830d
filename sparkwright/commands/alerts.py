from argparse import ArgumentParser, Namespace

from sparkwright import KIT
from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose

REMEDY = "Check the URL, and that the host reaches it (spark_proxy, spark_no_proxy, spark_ca_bundle). Then deploy."


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright alerts test"
    actions = parser.add_subparsers(dest="action", required=True, metavar="{test,list,rules}")
    test = actions.add_parser("test", help="have each host send a test to each receiver, and fetch the heartbeat")
    _hosts.add_options(test, "sparkwright alerts test. It exits 1 if one does not arrive.")
    listing = actions.add_parser("list", help="show the open incidents, and the messages that are not delivered yet")
    _hosts.add_options(listing, "sparkwright alerts list")
    actions.add_parser("rules", help="print the alert rules for Prometheus")


def run(args: Namespace) -> int:
    if args.action == "rules":
        print((KIT / "files/prometheus/rules.yml").read_text("utf-8"), end="")
        return 0
    return _hosts.on_each(_hosts.sparks(args, Purpose.RESCUE), _test if args.action == "test" else _list)


def _test(host: _hosts.Host) -> None:
    from sparkwright import remote

    deliveries = remote.supervisor(host).send_test_alert()
    for each in deliveries:
        print(f"{host.name}: {each.receiver}: {'delivered' if each.arrived else 'NOT delivered'}")
    if not all(each.arrived for each in deliveries):
        raise Failure(REMEDY)


def _list(host: _hosts.Host) -> None:
    from sparkwright import remote

    alerts = remote.supervisor(host).pending_alerts()
    lines = [f"Since {each.since}: {each.told}" for each in alerts.incidents.values()] or ["No incident is open."]
    waiting = dict.fromkeys(message for queue in alerts.waiting.values() for message in queue)
    print(f"{host.name}:", *lines, *(f"Not delivered yet: {message.title}" for message in waiting), sep="\n  ")
