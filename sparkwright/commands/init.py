import re
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

import yaml

from sparkwright import KIT
from sparkwright.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright init . --host 192.0.2.10 --user me"
    parser.add_argument("directory", type=Path, metavar="DIR", help="the inventory goes into DIR/inventory")
    parser.add_argument("--host", help="the Spark's address, its name in ~/.ssh/config, or @local")
    parser.add_argument("--user", help="the SSH user, who must be allowed sudo")


def run(args: Namespace) -> int:
    folder = args.directory / "inventory"
    if args.user and not args.host:
        raise BadInput("--user needs --host.")
    if args.host and re.fullmatch(r".+@.*|[^:]*:\d+", args.host):
        raise BadInput(
            f"--host {args.host}: give only the address. The user goes in --user, and a port in hosts.yml, "
            "as ansible_port."
        )
    if folder.exists():
        raise BadInput(f"{folder} exists already. Edit it, or name another directory.")
    try:
        shutil.copytree(KIT / "files/starter", folder)
    except OSError as error:
        raise BadInput(f"{folder}: cannot be written ({error}).") from error
    if args.host:
        hosts = {args.host: {"ansible_user": args.user} if args.user else {}}
        (folder / "hosts.yml").write_text(yaml.safe_dump({"sparks": {"hosts": hosts}}), "utf-8")
    step = "Next" if args.host else f"Add your Spark to {folder / 'hosts.yml'}, then"
    print(f"Wrote {folder}. {step}: sparkwright deploy -i {shlex.quote(str(folder))}")
    return 0
