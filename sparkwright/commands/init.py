import re
import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

import yaml

from sparkwright import KIT
from sparkwright.errors import BadInput

LOCAL = "@local"
GITIGNORE = """\
# Keep passwords and tokens in host_vars/NAME/secrets.yml, or in an Ansible vault.
secrets.yml
.vault_pass*
"""
PYINFRA_FILES = {
    "config.py": "# pyinfra runs this before it reads the inventory.\n"
    "from sparkwright import roles\n\nroles.configure_pyinfra()\n",
    "deploy.py": "# Run it with `pyinfra inventory deploy.py`. `sparkwright deploy` does the same, without this file.\n"
    "from sparkwright import roles\n\nroles.deploy()\n",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright init . --host 192.0.2.10 --user me"
    parser.add_argument("directory", type=Path, metavar="DIR", help="the inventory goes into DIR/inventory")
    parser.add_argument("--host", help="the Spark's address, its name in ~/.ssh/config, or @local")
    parser.add_argument("--name", help="what the kit calls the host. Default: spark1 for an IP address, or else --host")
    parser.add_argument("--user", help="the SSH user, who must be allowed sudo")


def run(args: Namespace) -> int:
    folder = args.directory / "inventory"
    if (args.user or args.name) and not args.host:
        raise BadInput(f"{'--user' if args.user else '--name'} needs --host.")
    if args.name and (args.host == LOCAL or not re.fullmatch(r"\w[\w.-]*", args.name)):
        raise BadInput(f"--name: use letters, digits and . - _ only. {LOCAL} keeps its name.")
    if args.host and re.fullmatch(r".+@.*|[^:]*:\d+", args.host):
        raise BadInput(
            f"--host {args.host}: give only the address. The user goes in --user, and a port in hosts.yml, "
            "as ansible_port."
        )
    if folder.exists():
        raise BadInput(f"{folder} exists already. Edit it, or name another directory.")
    try:
        shutil.copytree(KIT / "files/starter", folder)
        (folder / ".gitignore").write_text(GITIGNORE, "utf-8")
        kept = [name for name in PYINFRA_FILES if (args.directory / name).exists()]
        for name in PYINFRA_FILES.keys() - kept:
            (args.directory / name).write_text(PYINFRA_FILES[name], "utf-8")
    except OSError as error:
        raise BadInput(f"{folder}: cannot be written ({error}).") from error
    if args.host:
        (folder / "hosts.yml").write_text(yaml.safe_dump({"sparks": {"hosts": _host_entry(args)}}), "utf-8")
    settings = folder / "group_vars/all.yml"
    print(f"Wrote {folder}. Most people change only these settings, in {settings}:\n")
    print(*re.findall(r"^#( spark_.*)", settings.read_text("utf-8"), re.MULTILINE), sep="\n")
    if "config.py" in kept:
        print(f"\n{args.directory / 'config.py'} is left as it is. To run `pyinfra` itself on this inventory, add:")
        print("  from sparkwright import roles; roles.configure_pyinfra()")
    step = "Next" if args.host else f"Add your Spark to {folder / 'hosts.yml'}, then"
    print(f"\n{step}: sparkwright deploy -i {shlex.quote(str(folder))}")
    return 0


def _host_entry(args: Namespace) -> dict[str, dict[str, str]]:
    is_address = re.fullmatch(r"[\d.]+|.*:.*", args.host)
    name = args.name or ("spark1" if is_address else args.host)
    variables = {"ansible_host": args.host} if name != args.host else {}
    return {name: variables | ({"ansible_user": args.user} if args.user else {})}
