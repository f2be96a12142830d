"""The command line's flags. Everything that can be wrong with them is found before the first request."""

import argparse
import json
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from host.contract import keys

from . import BY_TASK, EVERY_NAME, SKIP_FILE
from .baseline import Baseline

MAX_FILE_CHARS = 1 << 20
MAX_TIMEOUT = 7 * 24 * 3600


def parse(argv: list[str], prog: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=prog,
        description="Check that an OpenAI-compatible endpoint really answers.",
        allow_abbrev=False,
    )
    add_to(parser)
    return complete(parser, parser.parse_args(argv))


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"Example: {parser.prog} --url http://127.0.0.1:8000 --only health,go_task. "
        "Exit status: 0 passed, 1 failed, 2 wrong use or bad input."
    )
    add = parser.add_argument
    add("--url", required=True, type=address, help="the server's address, with or without /v1")
    add("--model", metavar="NAME", help="default: the first in /v1/models")
    add("--task", choices=BY_TASK, default="chat", help="what the model is for; it chooses the checks (default: chat)")
    add("--api-key-file", dest="key", type=key_file, metavar="FILE", help="default: the key in OPENAI_API_KEY")
    add("--only", type=names, metavar="A,B", help=f"run these, and let none be skipped: {', '.join(EVERY_NAME)}")
    add("--skip", type=names, default=_skipped_by_the_release(), metavar="A,B", help="skip these, unless in --only")
    add("--timeout", type=_seconds, metavar="SECONDS", help="for each request (default: 3600 to generate, else 30)")
    add("--jobs", type=_jobs, default=8, metavar="N", help="most requests at once (default: 8)")
    add("--warm-up", action="store_true", help="first send a prompt of about 26,000 tokens")
    add("--warm-up-only", action="store_true", help="send that prompt and run no check")
    add("--json", type=output, metavar="FILE", help="write the report as JSON")
    add("--junit", type=output, metavar="FILE", help="write the report as JUnit XML")
    add("--progress-only", action="store_true", help="leave the results to --json and --junit")
    add("--baseline", type=_baseline, metavar="FILE", help="an earlier --json report: show changes, fail on a slowdown")
    add("--save-dir", type=Path, metavar="DIR", help="keep each check's requests and replies in DIR/NAME.json")


def complete(parser: argparse.ArgumentParser, args: argparse.Namespace) -> argparse.Namespace:
    if args.warm_up_only and args.only:
        parser.error("--warm-up-only runs no check: leave --only out, or use --warm-up")
    for name in (name for name in args.only or () if name not in BY_TASK[args.task]):
        parser.error(f"{name} is no check for --task {args.task}; use {', '.join(BY_TASK[args.task])}")
    if args.json and args.json == args.junit:
        parser.error("--json and --junit name the same file; give each its own")
    try:
        args.key = args.key or environment_key()
        if args.save_dir:
            args.save_dir.mkdir(parents=True, exist_ok=True)
            output(str(args.save_dir / "health.json"))
    except argparse.ArgumentTypeError as error:
        parser.error(str(error))
    except OSError as error:
        parser.error(f"--save-dir: cannot make the folder {args.save_dir}: {error.strerror}")
    return args


def _skipped_by_the_release() -> list[str]:
    file = Path(__file__).with_name(SKIP_FILE)
    return json.loads(file.read_bytes())["skip"] if file.exists() else []


def address(text: str) -> str:
    try:
        parts = urlsplit(text := text.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The text is not repeated in these messages, as it may hold a password.
    if not usable or re.search(r"[\s?#]", text):
        raise argparse.ArgumentTypeError("give an address such as http://127.0.0.1:8000, with no query")
    if "@" in parts.netloc:
        raise argparse.ArgumentTypeError("take the credentials out; the key goes in OPENAI_API_KEY or --api-key-file")
    return text


def _read(path: str) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_CHARS + 1)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise argparse.ArgumentTypeError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_FILE_CHARS:
        raise argparse.ArgumentTypeError(f"{path} is over 1 MiB, so it cannot be the file that is meant")
    return text


def _baseline(path: str) -> Baseline:
    try:
        return Baseline.parse(_read(path))
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"cannot use {path}: {error}; name a file written by --json") from None


def key_file(path: str) -> str:
    if found := keys.parse(_read(path)):
        return _key(found[0], path)
    raise argparse.ArgumentTypeError(f"{path} holds no key; put one on a line of its own")


def environment_key() -> str | None:
    key = os.environ.get("OPENAI_API_KEY", "").strip()
    return _key(key, "OPENAI_API_KEY") if key else None


def _key(key: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]+", key):
        raise argparse.ArgumentTypeError(f"the key in {source} must be printable ASCII with no spaces; copy it again")
    return key


def names(text: str) -> list[str]:
    given = text.replace(",", " ").split()
    unknown = [name for name in given if name not in EVERY_NAME]
    if unknown or not given:
        raise argparse.ArgumentTypeError(f"no check is named {(unknown or [text])[0]!r}; use {', '.join(EVERY_NAME)}")
    return given


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or not 0 < float(text) <= MAX_TIMEOUT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0 and up to {MAX_TIMEOUT}")
    return float(text)


def _jobs(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999")
    return int(text)


def output(text: str) -> Path:
    path = Path(os.path.realpath(text))
    if not os.access(f"{path.parent}/", os.W_OK | os.X_OK):
        raise argparse.ArgumentTypeError(f"cannot write in {path.parent}; name a folder that exists and is yours")
    if os.access(path, os.F_OK) and not path.is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a plain file; name one")
    return path
