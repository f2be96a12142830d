"""Asks the person at the terminal. A question holds up every host, so they come one at a time."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from getpass import getpass
from pathlib import Path

DEVICE = Path("/dev/tty")  # as for ssh and sudo, since standard input may be a pipe


def is_there() -> bool:
    with suppress(OSError), DEVICE.open("rb"):
        return True
    return False


def ask_secret(question: str) -> str:
    with _echo_survives_ctrl_c(), suppress(EOFError):
        return getpass(question)
    return ""


def ask(question: str) -> str:
    DEVICE.write_text(question)
    with DEVICE.open() as typed:
        return typed.readline().strip()


@contextmanager
def _echo_survives_ctrl_c() -> Iterator[None]:
    """A deploy exits at once on Ctrl-C, so getpass must first have its chance to switch the echo back on."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, handler)
        signal.raise_signal(signal.SIGINT)
        raise
    finally:
        signal.signal(signal.SIGINT, handler)
