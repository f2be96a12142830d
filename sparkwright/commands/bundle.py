import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from sparkwright.commands import _hosts
from sparkwright.errors import BadInput, Failure

say = partial(print, file=sys.stderr)


def add_arguments(parser: ArgumentParser) -> None:
    _hosts.add_options(parser, "sparkwright bundle /media/stick/spark, then set spark_bundle to that folder")
    parser.add_argument("directory", type=Path, metavar="DIR", help="made if it is missing; an earlier run resumes")
    parser.add_argument("--no-packages", action="store_true", help="leave out the system packages, and need no host")
    parser.add_argument("--architecture", choices=("aarch64", "x86_64"), default="aarch64", help="with --no-packages")
    parser.add_argument("--python", default="3.12", metavar="X.Y", help="with --no-packages; default: DGX OS's 3.12")


def run(args: Namespace) -> int:
    from sparkwright.bundle import manifest

    if args.directory.exists() and not args.directory.is_dir():
        raise BadInput(f"{args.directory} is not a folder. Name a new one.")
    if strangers := {path.name for path in args.directory.glob("[!.]*")} - {*manifest.PARTS, manifest.NAME}:
        raise BadInput(f"{args.directory} holds {min(strangers)}, so it is no bundle. Name a new or empty folder.")
    try:
        return _make(args)
    except OSError as error:
        raise Failure(f"{error.filename or args.directory}: {error.strerror}. Mend that and run this again.") from error


def _make(args: Namespace) -> int:
    from host.installer.environments import lock_id
    from roles.base import packages
    from roles.plan import make_plan
    from sparkwright import connections, locks, network
    from sparkwright.bundle import collect, manifest

    target, *others = _hosts.nodes(args)  # the one that it names may be the one to make
    settings, folder = target.settings, args.directory
    for other in others:
        for name in ("model", "model_revision", "vllm_version"):
            if getattr(other.settings, name) != getattr(settings, name):
                raise BadInput(f"{target.name} and {other.name} differ in spark_{name}. Choose one with --limit.")
    folder.mkdir(parents=True, exist_ok=True)

    files: list[Path] = []
    architecture, python, system, checkpoint = args.architecture, args.python, None, None
    if not args.no_packages:
        say(f"Having {target.name} download the system packages")
        with connections.connected(target) as host:
            files, (architecture, python, system) = collect.packages(host, settings, packages.ALL, folder / "packages")
    if (plan := make_plan(target, architecture)) is None:
        raise BadInput(f"There is no lock of vLLM {settings.vllm_version} for {architecture}.")
    with network.on_this_machine(settings):
        for part, lock in (("tools", locks.tools()), ("wheels", plan.lock)):
            files += collect.wheels(lock, architecture, python, folder / part, say)
        if not settings.model.startswith("/"):
            blobs, checkpoint = collect.checkpoint(settings, plan.pinned_files, folder / "checkpoint", say)
            files += blobs

    entries = {
        path.relative_to(folder).as_posix(): manifest.Entry(size=path.stat().st_size, sha256=manifest.sha256(path))
        for path in files
    }
    manifest.write(
        manifest.Bundle(
            architecture=architecture, python=python, os=system, locks=[lock_id(locks.tools()), plan.runtime],
            checkpoint=checkpoint, files=entries, folder=folder,
        )
    )  # fmt: skip
    size = sum(entry.size for entry in entries.values())
    print(f"{folder}: {len(entries)} files, {size / 1e9:.1f} GB, for {architecture} with Python {python}.")
    print(f"To deploy from it, set spark_bundle: {folder.resolve()}")
    return 0
