"""A host's one connection. An `ssh` master logs in, and each command, file and tunnel goes through its socket."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from pyinfra.api.exceptions import ConnectError

from sparkwright.errors import ConnectionLost

from . import options, questions, remedies, terminal

# Standard input is a pipe from the controller. However the controller ends, that closes, and the group is killed.
UNTIL_THE_CONTROLLER_ENDS = """
folder=$1; shift; exec 3<&0
(read -r _ <&3; rm -rf "$folder"; kill 0) &
exec ssh "$@" </dev/null
"""
AS_MASTER = ("-N", "-oControlMaster=yes", "-oControlPersist=no")
# The owner's configuration is for the master alone, which also decides whether -A has any effect.
# With no master, `ssh` would make a connection of its own, and the ProxyCommand prevents that.
AS_CLIENT = ("-F", "/dev/null", "-A", "-oProxyCommand=false")
# Printed on both streams ahead of each command, so that what a login script prints can be left out.
MARK = "sparkwright-output-follows"
SSH_FAILED = 255
POLL_SECONDS = 0.005


class Master:
    def __init__(self, name: str, variables: Mapping[str, Any]) -> None:
        """Logs in, or raises ConnectError."""
        words, destination = list(options.of(variables)), variables.get("ssh_hostname") or name
        self.settings = settings = _settings(words, destination)
        account = f"{settings['user']}@{settings.get('hostkeyalias', settings['hostname'])}"
        login = questions.Login(name, account, variables.get("ssh_password"), variables.get("ssh_key_password"))
        we_answer = bool(login.password or login.passphrase or terminal.is_there())
        words = [*AS_MASTER, *_in_the_foreground(settings), *_prompting(login, we_answer), *words, *_patience(settings)]

        self._folder = Path(tempfile.mkdtemp(prefix="sparkwright-", dir="/tmp"))  # a socket's path must be short
        self._socket, log = self._folder / "socket", self._folder / "log"
        arguments = [*words, "-S", str(self._socket), "--", destination]
        with questions.answering(login, self._folder) as answer_any, log.open("w") as written, log.open("rb") as said:
            self._process = subprocess.Popen(
                ["sh", "-c", UNTIL_THE_CONTROLLER_ENDS, "sh", self._folder, *arguments],
                env=os.environ | (questions.environment(self._folder) if we_answer else {}),
                stdin=subprocess.PIPE,
                stdout=written,
                stderr=written,
                start_new_session=True,  # after Ctrl-C, a command may still have something to tell the host
            )
            while self.is_open and not self._socket.exists():
                if (news := said.read()) and terminal.is_there():  # such as "try again", or a page to visit
                    sys.stderr.write(news.decode(errors="replace"))
                answer_any()
                time.sleep(POLL_SECONDS)
        if not self.is_open:
            reason = remedies.explained(log.read_text(errors="replace"))
            self.close()
            raise ConnectError(reason)
        login.succeeded()

    @property
    def is_open(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()

    def client(self, *flags: str) -> list[str]:
        """An `ssh` command line that goes through this master. It wants a host's name next, and any will do."""
        return ["ssh", *AS_CLIENT, "-S", str(self._socket), *flags]

    def ask(self, *flags: str) -> bool:
        """Whether a request with no command, such as for a forwarding, was granted."""
        return subprocess.run([*self.client(*flags), "host"], input=b"", capture_output=True).returncode == 0

    @contextmanager
    def running(self, command: str, on_a_terminal: bool = False) -> Iterator["subprocess.Popen[bytes]"]:
        """A command on the host, with pipes to its three streams. Wait for it inside, or it is given up."""
        marks = f"echo {MARK}" if on_a_terminal else f"sh -c 'echo {MARK}; echo {MARK} >&2'"
        words = [*self.client("-qtt" if on_a_terminal else "-T", "-enone"), "host", f"{marks}; {command}"]
        process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert process.stdin and process.stdout and process.stderr
        try:
            if (said := _up_to_the_mark(process.stdout)) is not None:
                reason = " ".join((said + process.stderr.read()).decode(errors="replace").split())
                refusal = f"The host runs no command: {reason} Log in with `ssh` to see to that."
                raise ConnectionLost() if self._has_ended() else ConnectionLost(refusal)
            if not on_a_terminal:
                _up_to_the_mark(process.stderr)
            yield process
        finally:
            process.kill()
            with suppress(BrokenPipeError), process:  # closes the pipes
                pass
        if process.returncode == SSH_FAILED and self._has_ended():
            raise ConnectionLost()

    def _has_ended(self) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)  # its clients see the connection close before it has exited
        return not self.is_open


def _settings(words: list[str], destination: str) -> dict[str, str]:
    """What `ssh` makes of the options and its files."""
    if not shutil.which("ssh"):
        raise ConnectError("There is no `ssh` on this machine. Install OpenSSH's client, such as openssh-client.")
    # With a RemoteCommand, `ssh` refuses a stray word among the options, which it would otherwise take for the host.
    command = ["ssh", "-G", "-T", "-oRemoteCommand=true", *words, "--", destination]
    result = subprocess.run(command, input="", capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise ConnectError(remedies.explained(result.stderr))
    return dict(line.partition(" ")[::2] for line in result.stdout.splitlines())


def _prompting(login: questions.Login, we_answer: bool) -> Iterator[str]:
    """With nobody to ask, `ssh` would send empty passwords, which count as failed logins."""
    if login.password or login.passphrase:
        yield "-oBatchMode=no"
        if not terminal.is_there():
            yield "-oNumberOfPasswordPrompts=1"
    elif not we_answer and not _has_own_askpass():
        yield "-oBatchMode=yes"


def _has_own_askpass() -> bool:
    has_a_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return "SSH_ASKPASS" in os.environ and bool(has_a_screen or os.environ.get("SSH_ASKPASS_REQUIRE") == "force")


def _in_the_foreground(settings: Mapping[str, str]) -> Iterator[str]:
    if settings.get("forkafterauthentication") == "yes":  # before OpenSSH 8.7 there is no such option to switch off
        yield "-oForkAfterAuthentication=no"


def _patience(settings: Mapping[str, str]) -> Iterator[str]:
    """Limits for where the owner has set none."""
    is_direct = not {"proxyjump", "proxycommand"} & settings.keys()  # or typing a jump host's password would count
    if settings["connecttimeout"] == "none" and is_direct:
        yield "-oConnectTimeout=10"
    if settings["serveraliveinterval"] == "0":
        yield from ("-oServerAliveInterval=30", "-oServerAliveCountMax=10")


def _up_to_the_mark(stream: IO[bytes]) -> bytes | None:
    """Reads past the mark. If the stream ends with none, returns all that it held."""
    said = b""
    for line in stream:
        if line.rstrip().endswith(MARK.encode()):
            return None
        said += line
    return said
