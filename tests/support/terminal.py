"""A command in a terminal of its own, with a person who answers its questions."""

import os
import pty
import select
import subprocess
import termios
from contextlib import suppress

from tests.support.box import until


class Terminal:
    def __init__(self, command, **options):
        self._keyboard, theirs = pty.openpty()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        self.process = subprocess.Popen(["setsid", "--ctty", *command], **streams, **options)
        os.close(theirs)
        self._shown, self._answered = b"", 0

    @property
    def output(self):
        with suppress(OSError):  # it has ended
            while select.select([self._keyboard], [], [], 0)[0]:
                self._shown += os.read(self._keyboard, 4096)
        return self._shown.decode(errors="replace")

    @property
    def echoes(self):
        return bool(termios.tcgetattr(self._keyboard)[3] & termios.ECHO)

    def answer(self, question, typed):
        until(lambda: question in self.output[self._answered :] or self.process.poll() is not None, 60, 0.05)
        assert question in self.output[self._answered :], self.output
        self._answered = len(self.output)
        os.write(self._keyboard, typed.encode())
        return self

    def exits(self, status, *texts, seconds=120):
        """A question that nobody expected ends in a timeout."""
        with suppress(AssertionError):
            until(lambda: self.output is None or self.process.poll() is not None, seconds)
        self.process.kill()
        assert self.process.wait() == status and "Traceback" not in self.output, self.output
        for text in texts:
            assert text in self.output, self.output
        return self.output
