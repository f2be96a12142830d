"""The `sparkwright` command. Only the chosen command's module is loaded, so help is quick."""

import argparse
import importlib
import sys
from importlib.metadata import version

from sparkwright.errors import Failure

COMMANDS = {
    "init": "write a starter inventory",
    "settings": "show each host's resolved settings, without connecting",
    "doctor": "look for known-bad states; changes nothing",
    "deploy": "install, activate and verify; the same as `pyinfra inventory deploy.py -y`",
    "status": "show the release, its health and verdict, and recent activations",
    "rollback": "go back to an earlier verified release",
    "lock": "make the hash locks for another vLLM version",
    "check": "run the checks against any OpenAI-compatible endpoint",
    "template": "render, export or install the chat template",
    "rehearse": "run the whole deploy on disposable hosts, with no Spark",
}
CONNECTING = ("doctor", "status", "rollback")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="sparkwright",
        description="Deploys vLLM and Qwen3.8 on a DGX Spark, and proves that it answers.",
        epilog="Exit status: 0 done or passed, 1 failed, 2 wrong use or bad input.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('sparkwright')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    subparsers = {name: commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()}
    chosen = sys.argv[1] if sys.argv[1:] else ""
    try:
        if chosen == "check":  # it has its own parser, as it also runs alone on the host
            return int(importlib.import_module("checks.cli").main(sys.argv[2:], prog="sparkwright check"))
        if chosen in CONNECTING:  # pyinfra's timeouts need it, and it must come before any import of ssl
            importlib.import_module("gevent.monkey").patch_all()
        if chosen in COMMANDS:
            importlib.import_module(f"sparkwright.commands.{chosen}").add_arguments(subparsers[chosen])
        args = parser.parse_args()
        return int(importlib.import_module(f"sparkwright.commands.{chosen}").run(args))
    except Failure as failure:
        print(failure, file=sys.stderr)
        return failure.exit_status
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return 130
