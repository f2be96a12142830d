"""Answers what `ssh` asks while it logs in: from the inventory, from what was typed before, or from the terminal.

The questions come to the kit so that a password is typed once, for `ssh` and for sudo. Answers go through a named pipe,
so they are in no file, environment or process list.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import terminal

ASKPASS = Path(__file__).with_name("askpass.sh")
_passwords: dict[str, str] = {}  # by host: a command that runs all night connects again and again
_shared_secrets: dict[str, str] = {}  # by question: a key's passphrase or a jump host's password serves many hosts


class Login:
    """One attempt to log in to a host. `account` is its user@host, as `ssh` writes that in a question."""

    def __init__(self, host: str, account: str, password: str | None, passphrase: str | None) -> None:
        self.host, self.account, self.passphrase = host, account, passphrase
        self.password = _passwords.get(host, password)
        self._asked: set[str] = set()

    def answer(self, question: str, wants_consent: bool) -> str:
        """Empty where there is no answer. A question that comes again was answered wrongly, so the person is asked."""
        is_new = question not in self._asked
        self._asked.add(question)
        if wants_consent or "(yes/no" in question or "'yes'" in question:
            return self._typed(terminal.ask, question)
        if question in (f"{self.account}'s password: ", f"({self.account}) Password: "):
            self.password = (is_new and self.password) or self._typed(terminal.ask_secret, question)
            return self.password
        if "passphrase" in question and self.passphrase and is_new:
            return self.passphrase
        if "passphrase" in question or question.endswith(("'s password: ", ") Password: ")):
            if not (is_new and question in _shared_secrets):
                _shared_secrets[question] = self._typed(terminal.ask_secret, question)
            return _shared_secrets[question]
        return self._typed(terminal.ask_secret, question)  # such as a code that works once, or a new password

    def succeeded(self) -> None:
        if self.password:
            _passwords[self.host] = self.password

    def _typed(self, ask: Callable[[str], str], question: str) -> str:
        return ask(f"[{self.host}] {question}") if terminal.is_there() else ""


def password_of(host: str) -> str | None:
    return _passwords.get(host)


def environment(folder: Path) -> dict[str, str]:
    return {"SSH_ASKPASS": str(ASKPASS), "SSH_ASKPASS_REQUIRE": "force", "SPARKWRIGHT_ASKPASS": str(folder)}


@contextmanager
def answering(login: Login, folder: Path) -> Iterator[Callable[[], None]]:
    """Gives a function that answers the question that is waiting, if there is one."""
    questions, answers = _named_pipe(folder / "questions"), _named_pipe(folder / "answers")

    received = bytearray()

    def answer_any() -> None:
        with suppress(BlockingIOError):
            received.extend(os.read(questions, 1 << 16))
        if received.endswith(b"\0"):  # bash writes a question line by line
            kind, _, question = received[:-1].decode(errors="replace").partition(" ")
            received.clear()
            os.write(answers, f"{login.answer(question, wants_consent=kind == 'confirm')}\n".encode())

    try:
        yield answer_any
    finally:
        os.close(questions)
        os.close(answers)


def _named_pipe(path: Path) -> int:
    os.mkfifo(path, 0o600)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)  # open at both ends, so that neither side waits for the other
