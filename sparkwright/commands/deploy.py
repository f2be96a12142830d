import os
import signal
import sys
from argparse import ArgumentParser, Namespace

from sparkwright import KIT
from sparkwright.commands import _hosts


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright deploy --limit spark1 --data spark_reasoning_effort=low")
    _hosts.add_data_option(parser)


def run(args: Namespace) -> int:
    _hosts.export_vault_options(args)
    options = [*(f"--limit={hosts}" for hosts in args.limit), *(f"--data={pair}" for pair in args.data)]
    kit = ["--config", str(KIT / "config.py"), "--", str(args.inventory), str(KIT / "deploy.py")]
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # Ctrl-C waits until config.py can answer it
    os.execv(sys.executable, [sys.executable, "-P", "-m", "pyinfra", "-y", *options, *kit])
