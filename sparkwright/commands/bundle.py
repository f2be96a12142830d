import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from sparkwright.commands import _hosts
from sparkwright.errors import Failure
from sparkwright.purpose import Purpose


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright bundle /media/stick/spark, then set spark_bundle to that folder")
    parser.add_argument("directory", type=Path, metavar="DIR", help="made if it is missing; an earlier run resumes")
    parser.add_argument("--no-packages", action="store_true", help="leave out the system packages, and need no host")
    parser.add_argument("--architecture", choices=("aarch64", "x86_64"), default="aarch64", help="with --no-packages")
    parser.add_argument("--python", default="3.12", metavar="X.Y", help="with --no-packages; default: DGX OS's 3.12")


def run(args: Namespace) -> int:
    from sparkwright.bundle import making
    from sparkwright.roles import base

    making.require_usable(args.directory)
    targets = _hosts.sparks(args, Purpose.USE)  # the bundle that the inventory names may be the one to make
    target = making.one_for_all(targets)
    folder, names = args.directory, [] if args.no_packages else base.packages.BUNDLED
    try:
        made = making.make(target, folder, names, args.architecture, args.python, partial(print, file=sys.stderr))
    except OSError as error:
        raise Failure(f"{error.filename or folder}: {error.strerror}. Mend that and run this again.") from error
    size = sum(entry.size for entry in made.files.values())
    print(f"{folder}: {len(made.files)} files, {size / 1e9:.1f} GB, for {made.architecture} with Python {made.python}.")
    print(f"To deploy from it, set spark_bundle: {folder.resolve()}")
    return 0
