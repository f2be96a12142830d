"""The script that ansible_process.py runs. It answers each line of JSON with one, by calling Ansible's own readers.

Ansible's messages can quote a line that holds a password, so none of them is passed on.
"""

import json
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any


class IniRecorder:
    """Takes the place of Ansible's inventory, and notes what the INI reader puts into it from which line."""

    def __init__(self, groups: list[str]) -> None:
        from ansible._internal._datatag._tags import Origin
        from ansible.plugins.inventory.ini import InventoryModule

        self.groups = set(groups)
        self.entries: list[list[Any]] = []
        self.reader: Any = InventoryModule()
        self.reader.inventory, self.reader._origin = self, Origin(description="inventory", line_num=0)
        self.reader._expand_hostpattern = lambda pattern: (pattern, None)  # the kit expands ranges, within a limit
        self.reader._populate_host_vars = lambda pattern, values, group, _: self.note("host", group, pattern, values)

    def note(self, kind: str, group: str, name: str = "", values: object = None) -> None:
        entry = [self.reader._origin.line_num, kind, group, name, values or {}]
        self.entries.append(json.loads(json.dumps(entry, ensure_ascii=False).encode()))

    def add_group(self, group: str) -> None:
        self.groups.add(group)
        self.note("group", group)

    def add_child(self, group: str, child: str) -> None:
        self.note("child", group, child)

    def set_variable(self, group: str, name: str, value: object) -> None:
        self.note("vars", group, values={name: value})


def read_ini(text: str, groups: list[str]) -> dict[str, Any]:
    recorder = IniRecorder(groups)
    try:
        recorder.reader._parse(text.splitlines())
    except Exception:
        return {"wrong_line": recorder.reader._origin.line_num}
    return {"entries": recorder.entries}


def wants_prompt() -> dict[str, Any]:
    from ansible import constants

    sources = map(_password_source, constants.DEFAULT_VAULT_IDENTITY_LIST)
    return {"prompt": bool(constants.DEFAULT_ASK_VAULT_PASS) or "prompt" in sources}


def decrypt(text: str, typed: str) -> dict[str, Any]:
    from ansible.errors import AnsibleError
    from ansible.parsing.vault import VaultLib, VaultSecret

    secrets, trouble = _configured_secrets()
    if typed:
        secrets = [*secrets, ("default", VaultSecret(typed.encode()))]
    if not secrets:
        return {"no_password": trouble}
    try:
        return {"plain": VaultLib(secrets).decrypt(text.strip()).hex()}
    except (AnsibleError, ValueError, LookupError):
        return {}


@cache
def _configured_secrets() -> tuple[list[tuple[str, Any]], str]:
    """The passwords that the environment and ansible.cfg name, and what was wrong with one of them."""
    from ansible import constants
    from ansible.errors import AnsibleError
    from ansible.parsing.dataloader import DataLoader
    from ansible.parsing.vault import get_file_vault_secret

    named = [(each, "ANSIBLE_VAULT_IDENTITY_LIST") for each in constants.DEFAULT_VAULT_IDENTITY_LIST]
    if constants.DEFAULT_VAULT_PASSWORD_FILE:
        named.append((f"default@{constants.DEFAULT_VAULT_PASSWORD_FILE}", "ANSIBLE_VAULT_PASSWORD_FILE"))
    secrets, trouble = [], ""
    for identity, variable in named:
        label, file = identity.partition("@")[0] if "@" in identity else "default", _password_source(identity)
        if file == "prompt":
            continue
        try:
            secret = get_file_vault_secret(file, label, loader=DataLoader())
            if os.access(secret.filename, os.X_OK) and variable not in os.environ:
                trouble = f"ansible.cfg names the program {file}, which is run only if you name it yourself"
                continue
            secret.load()
            secrets.append((label, secret))
        except AnsibleError:
            trouble = f"{file} gives none"
    return secrets, trouble


def _password_source(identity: str) -> str:
    return identity.split("@", 1)[-1]


def main() -> None:
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    # Ansible's own output goes nowhere, and a password script cannot read the requests. It keeps standard error.
    sys.stdout = sys.stderr = Path(os.devnull).open("r+")  # noqa: SIM115
    os.dup2(sys.stdout.fileno(), 0)
    os.dup2(sys.stdout.fileno(), 1)
    calls: dict[str, Any] = {"read_ini": read_ini, "wants_prompt": wants_prompt, "decrypt": decrypt}
    for line in requests:
        name, arguments = json.loads(line)
        print(json.dumps(calls[name](**arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
