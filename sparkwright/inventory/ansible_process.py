"""Asks Ansible, an optional extra, for what only it should read: INI and vaults.

It runs in a process of its own, because both Ansible and gevent change the interpreter. Secrets cross by a pipe.
"""

import getpass
import importlib.util
import io
import json
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from sparkwright import user_files
from sparkwright.errors import BadInput

INSTALL = "install the extra `ansible`: pip install 'ansible-core>=2.19,<2.20'"
GIVE_PASSWORD = "Use --vault-password-file or --ask-vault-pass, or set ANSIBLE_VAULT_PASSWORD_FILE"


class Unavailable(Exception):
    """Ansible, or a vault's password, is missing. The text is the reason and its remedy."""


class WrongPassword(Unavailable):
    pass


class Ansible:
    """The process starts at the first question, so plain YAML is read without it."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()  # hosts' own roles load side by side
        self._decrypted: dict[str, str] = {}
        self.locked: list[Path] = []  # the files that could not be decrypted

    def read_ini(self, path: Path, text: str, known_groups: list[str]) -> list[Any]:
        """For each thing that the file says: its line, its kind, the group, a host's or child's name, and values."""
        try:
            reply = self._ask("read_ini", text=text, groups=known_groups)
        except Unavailable as reason:
            raise BadInput(f"{path}: this is INI, and {reason}.") from None
        if "wrong_line" in reply:
            raise BadInput(
                f"{path}:{reply['wrong_line']}: Ansible cannot read this line as INI. Write `[group]` or "
                "`host key=value`, and define each group that a :vars or :children section names."
            )
        return list(reply["entries"])

    def decrypt(self, text: str, where: str) -> str:
        if text not in self._decrypted:
            typed = _typed_password() if self._ask("wants_prompt")["prompt"] else ""
            reply = self._ask("decrypt", text=text, typed=typed)
            if "no_password" in reply:
                trouble = f" ({reply['no_password']})" if reply["no_password"] else ""
                raise Unavailable(f"there is no vault password{trouble}. {GIVE_PASSWORD}")
            if "plain" not in reply:
                raise WrongPassword("the vault password does not open it. Check the password, and that it is whole")
            self._decrypted[text] = user_files.text_of(io.BytesIO(bytes.fromhex(reply["plain"])), where)
        return self._decrypted[text]

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._child.communicate()
            self._child = None  # an own role may ask for a variable later

    def _ask(self, call: str, **arguments: object) -> dict[str, Any]:
        if not importlib.util.find_spec("ansible"):
            raise Unavailable(f"Ansible is needed to read it. To go on, {INSTALL}")
        with self._turn:
            if not self._child:
                command = [sys.executable, "-P", str(Path(__file__).with_name("ansible_child.py"))]
                self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert self._child.stdin and self._child.stdout
            with suppress(OSError, ValueError):
                self._child.stdin.write(json.dumps([call, arguments]).encode() + b"\n")
                self._child.stdin.flush()
                return dict(json.loads(self._child.stdout.readline()))
        raise Unavailable(f"Ansible failed on it. Check ansible.cfg with `ansible-config dump`, or {INSTALL}")


@cache
def _typed_password() -> str:
    try:
        return getpass.getpass("Vault password: ").strip()
    except EOFError:
        return ""
