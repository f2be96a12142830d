import gc
import signal
import sys
from argparse import ArgumentParser, Namespace

from sparkwright import KIT
from sparkwright.commands import _hosts


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright deploy --limit spark1 --data spark_reasoning_effort=low")
    _hosts.add_data_option(parser)
    _hosts.add_now_option(parser)
    parser.add_argument("-v", "--verbose", action="count", default=0, help="show pyinfra's own output; -vv, commands")


def run(args: Namespace) -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # config.py unblocks it, once it can handle it
    gc.disable()  # config.py enables it again; during the imports it only costs time
    # pyinfra imports paramiko, which we do not use, and that imports all of invoke unless it seems to be missing.
    sys.modules["invoke"] = None  # type: ignore[assignment]
    from pyinfra_cli.main import main

    del sys.modules["invoke"]

    from sparkwright.deploying import run as this_run
    from sparkwright.pyinfra_patches import operations

    this_run.options.now = args.now
    _hosts.export_vault_options(args)
    options = [*(f"--limit={hosts}" for hosts in args.limit), *(f"--data={pair}" for pair in args.data)]
    if not args.verbose:
        operations.keep_brief()
    elif args.verbose > 1:
        options += ["-v"] * args.verbose
    kit = ["--config", str(KIT / "config.py"), "--", str(args.inventory), str(KIT / "deploy.py")]
    sys.argv = ["pyinfra", "-y", *options, *kit]
    main()  # exits
    return 0
