import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sparkwright.errors import BadInput


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright init . --host 192.0.2.10 --user me"
    parser.add_argument("directory", type=Path, metavar="DIR", help="the inventory goes into DIR/inventory")
    parser.add_argument("--host", help="the Spark's address, its name in ~/.ssh/config, or @local")
    parser.add_argument("--name", help="what the kit calls the host. Default: spark1 for an IP address, or else --host")
    parser.add_argument("--user", help="the SSH user, who must be allowed sudo")


def run(args: Namespace) -> int:
    from sparkwright.inventory import starter

    if (args.user or args.name) and not args.host:
        raise BadInput(f"{'--user' if args.user else '--name'} needs --host.")
    made = starter.write(args.directory, starter.host_entry(args.host, args.name, args.user) if args.host else {})
    print(f"Wrote {made.folder}. Most people change only these settings, in {made.settings_file}:\n")
    print(*made.usual_settings, sep="\n")
    if "config.py" in made.kept:
        print(f"\n{args.directory / 'config.py'} is left as it is. To run `pyinfra` itself on this inventory, add:")
        print("  from sparkwright import roles; roles.configure_pyinfra()")
    step = "Next" if args.host else f"Add your Spark to {made.folder / 'hosts.yml'}, then"
    print(f"\n{step}: sparkwright deploy -i {shlex.quote(str(made.folder))}")
    return 0
