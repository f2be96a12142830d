"""The `sparkwright` command. Only the chosen command's module is loaded, so help is quick."""

import argparse
import difflib
import importlib
import os
import sys
from collections.abc import Collection

from sparkwright.errors import BadInput, Failure

BY_TASK = {
    "Set up": {
        "init": "write a starter inventory",
        "settings": "show each host's resolved settings, without connecting",
        "recipes": "list the recipes, or show one's notes",
        "doctor": "look for known-bad states; changes nothing",
        "plan": "say what a deploy would change; changes nothing",
        "deploy": "install, start and verify what the inventory says",
    },
    "Use and watch": {
        "connect": "hold an SSH tunnel open, and print what clients need",
        "status": "show the release, its health and verdict, and recent activations",
        "top": "show live who is on each server, and how fast it is",
        "logs": "print the log of the server and its supervisor",
        "verify": "run the checks on the host, and compare with its last good run",
        "alerts": "send a test, list incidents, or print Prometheus's rules",
    },
    "Share": {
        "keys": "add, list and revoke people's keys",
        "usage": "show requests and tokens by name and day",
    },
    "Stop or go back": {
        "stop": "stop the server and free the GPU",
        "start": "start and verify the last good release",
        "cancel": "end the activation that is under way, and go back",
        "rollback": "go back to an earlier verified release",
        "uninstall": "remove all that the kit made, but for checkpoints",
    },
    "Look after the box": {
        "update": "update the system, reboot if that is needed, and verify",
        "disk": "show what takes the space, and free what is unneeded",
        "report": "print a page for a maintainer, with no secret or name",
    },
    "Rebuild": {
        "backup": "save the hosts' keys, verifications and usage",
        "restore": "add a backup's records to the hosts",
        "bundle": "collect all that an offline rebuild needs",
        "lock": "make the hash locks for another vLLM version",
    },
    "Measure": {
        "check": "run the checks against any OpenAI-compatible endpoint",
        "bench": "measure speed, on real text or on a grid of loads",
        "tune": "find the fastest settings that still answer",
        "ladder": "measure reasoning length and pass rate at each effort",
    },
    "Other tools": {
        "template": "render, export or install the chat template",
        "rehearse": "run the whole deploy on disposable hosts, with no Spark",
        "completion": "print the shell completion script",
    },
}
COMMANDS = {name: text for commands in BY_TASK.values() for name, text in commands.items()}
NOT_CONNECTING = ("init", "settings", "recipes", "lock", "check", "template", "rehearse", "completion")
OVERVIEW = """\
usage: sparkwright COMMAND [OPTIONS]

Deploys vLLM and Qwen3.8 on a DGX Spark, and proves that it answers.

{commands}

Example: sparkwright init . --host 192.0.2.10 --user me && sparkwright deploy
`sparkwright COMMAND --help` lists its options; --version shows the kit's.
Exit status: 0 done or passed, 1 failed, 2 wrong use or bad input."""


def overview() -> str:
    groups = (
        "\n".join([f"{task}:", *(f"  {name:12}{text}" for name, text in commands.items())])
        for task, commands in BY_TASK.items()
    )
    return OVERVIEW.format(commands="\n\n".join(groups))


class ShowOverview(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(overview())
        parser.exit()


class ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"{parser.prog} {importlib.import_module('importlib.metadata').version('sparkwright')}")
        parser.exit()


def make_parser(detailed: Collection[str]) -> argparse.ArgumentParser:
    """Only the `detailed` commands get their arguments."""
    parser = argparse.ArgumentParser(prog="sparkwright", add_help=False)
    parser.add_argument("-h", "--help", action=ShowOverview, nargs=0, help="list the commands")
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the kit's version")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, text in COMMANDS.items():
        subparser = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        if name in detailed:
            importlib.import_module(f"sparkwright.commands.{name}").add_arguments(subparser)
    return parser


def require_a_command(word: str) -> None:
    if word in (*COMMANDS, "-h", "--help", "--version"):
        return
    if word.startswith("-"):
        raise BadInput("Write the command first, and its options after it. `sparkwright --help` lists the commands.")
    close = difflib.get_close_matches(word.lower(), COMMANDS, n=1)
    remedy = f"Did you mean `sparkwright {close[0]}`?" if close else "`sparkwright --help` lists them."
    raise BadInput(f"There is no command {word!r}. {remedy}")


def main() -> int:
    chosen = sys.argv[1:2]
    try:
        if not chosen:
            print(overview())
            return BadInput.exit_status
        require_a_command(chosen[0])
        if set(chosen) & COMMANDS.keys() - set(NOT_CONNECTING) and not {"-h", "--help"} & set(sys.argv):
            # pyinfra's timeouts need it, and it must come before any import of ssl.
            importlib.import_module("gevent.monkey").patch_all()
            importlib.import_module("gevent.hub").Hub.NOT_ERROR += (KeyboardInterrupt,)  # or gevent prints it too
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
