"""Render the chat template, print it, or install it into a local checkpoint."""

import argparse
import sys
from pathlib import Path

from sparkwright import user_files
from sparkwright.errors import BadInput
from sparkwright.template import checkpoint
from sparkwright.template.request import KWARGS, parse_kwarg, render_request
from sparkwright.template.source import DEFAULT_FAMILY, FAMILIES, export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: sparkwright template render request.json --kwarg reasoning_effort=low"
    actions = parser.add_subparsers(required=True, metavar="{render,export,install}")

    render = actions.add_parser("render", help="print the prompt for a request body or a list of messages")
    render.add_argument("file", metavar="FILE", help="JSON; - reads standard input")
    render.add_argument(
        "--kwarg", action="append", default=[], metavar="K=V", help=f"overrides the file; one of {', '.join(KWARGS)}"
    )
    render.set_defaults(template_action=_render)

    show = actions.add_parser("export", help="print the template")
    _add_family(show)
    show.add_argument("--minify", action="store_true", help="on one line; it renders the same")
    show.set_defaults(template_action=_export)

    install = actions.add_parser("install", help="put the template into a local checkpoint, keeping the originals")
    install.add_argument("directory", metavar="DIR", type=Path, help="the folder that holds tokenizer_config.json")
    _add_family(install)
    install.add_argument("--undo", action="store_true", help="restore the originals")
    install.set_defaults(template_action=_install)


def run(args: argparse.Namespace) -> int:
    # Bytes, so that neither the locale nor newline translation changes a prompt.
    sys.stdout.buffer.write(args.template_action(args))
    sys.stdout.buffer.flush()
    return 0


def _add_family(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--family",
        type=str.lower,
        choices=FAMILIES,
        default=DEFAULT_FAMILY,
        help="whose defaults the template takes (default: %(default)s)",
    )


def _render(args: argparse.Namespace) -> bytes:
    overrides = dict(map(parse_kwarg, args.kwarg))
    if args.file == "-":
        return render_request("standard input", user_files.text_of(sys.stdin.buffer, "standard input"), overrides)
    return render_request(args.file, user_files.read(Path(args.file)), overrides)


def _export(args: argparse.Namespace) -> bytes:
    return export(args.family, minified=args.minify).encode()


def _install(args: argparse.Namespace) -> bytes:
    directory = args.directory
    try:
        lines = checkpoint.undo(directory) if args.undo else checkpoint.install(directory, export(args.family))
    except OSError as error:
        raise BadInput(
            f"{directory}: {error}. The checkpoint's files must be readable, and its folder writable and not full."
        ) from error
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
