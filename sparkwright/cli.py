"""The `sparkwright` command. Only the chosen command's module is loaded, so help is quick."""

import argparse
import importlib
import os
import sys
from collections.abc import Collection

from sparkwright.errors import Failure

COMMANDS = {
    "init": "write a starter inventory",
    "settings": "show each host's resolved settings, without connecting",
    "recipes": "list the recipes: the shipped ones, and the inventory's own",
    "doctor": "look for known-bad states; changes nothing",
    "plan": "say what a deploy would change; changes nothing",
    "deploy": "install, activate and verify; the same as `pyinfra inventory deploy.py -y`",
    "verify": "run the checks on the host, and compare with its last good run",
    "status": "show the release, its health and verdict, and recent activations",
    "logs": "print the log of the server and its supervisor",
    "connect": "hold an SSH tunnel open, and print what clients need",
    "keys": "add, list and revoke people's keys",
    "usage": "show requests and tokens by name and day",
    "alerts": "send a test alert, list open incidents, or print the rules for Prometheus",
    "backup": "save what the hosts know and the inventory does not: keys, verifications, usage",
    "restore": "add a backup's records to the hosts",
    "stop": "stop the server and free the GPU",
    "start": "start and verify the last good release",
    "rollback": "go back to an earlier verified release",
    "cancel": "end the activation that is under way, and go back",
    "uninstall": "remove all that the kit made, but for checkpoints",
    "bundle": "collect all that an offline rebuild needs",
    "lock": "make the hash locks for another vLLM version",
    "check": "run the checks against any OpenAI-compatible endpoint",
    "bench": "measure speed on real text, or across concurrency and prompt length",
    "tune": "find the fastest settings that still answer, for this box and this work",
    "ladder": "measure reasoning length and pass rate at each effort",
    "template": "render, export or install the chat template",
    "rehearse": "run the whole deploy on disposable hosts, with no Spark",
    "completion": "print the shell completion script",
}
NOT_CONNECTING = ("init", "settings", "recipes", "lock", "check", "template", "rehearse", "completion")


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"{parser.prog} {importlib.import_module('importlib.metadata').version('sparkwright')}")
        parser.exit()


def make_parser(detailed: Collection[str]) -> argparse.ArgumentParser:
    """Only the `detailed` commands get their arguments."""
    parser = argparse.ArgumentParser(
        prog="sparkwright",
        description="Deploys vLLM and Qwen3.8 on a DGX Spark, and proves that it answers.",
        epilog="Example: sparkwright init . --host 192.0.2.10 --user me && sparkwright deploy. "
        "Exit status: 0 done or passed, 1 failed, 2 wrong use or bad input.",
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the kit's version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, text in COMMANDS.items():
        subparser = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        if name in detailed:
            importlib.import_module(f"sparkwright.commands.{name}").add_arguments(subparser)
    return parser


def main() -> int:
    chosen = sys.argv[1:2]
    try:
        if set(chosen) & COMMANDS.keys() - set(NOT_CONNECTING) and not {"-h", "--help"} & set(sys.argv):
            # pyinfra's timeouts need it, and it must come before any import of ssl.
            importlib.import_module("gevent.monkey").patch_all()
        args = make_parser(chosen).parse_args()
        return int(importlib.import_module(f"sparkwright.commands.{args.command}").run(args))
    except Failure as failure:
        print(failure, file=sys.stderr)
        return failure.exit_status
    except KeyboardInterrupt:
        print("\nInterrupted. Work that a host had started goes on by itself.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
