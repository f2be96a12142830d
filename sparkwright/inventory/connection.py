"""How a host is reached: from Ansible's variables and pyinfra's, to pyinfra's."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from sparkwright.errors import BadInput
from sparkwright.inventory.variables import Variable, Variables
from sparkwright.settings import PREFIX, Settings
from sparkwright.settings.values import misread
from sparkwright.ssh import options

ANSIBLE_NAMES = {
    "ssh_hostname": ("ansible_host", "ansible_ssh_host"),
    "ssh_user": ("ansible_user", "ansible_ssh_user"),
    "ssh_port": ("ansible_port", "ansible_ssh_port"),
    "ssh_key": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
    "ssh_password": ("ansible_password", "ansible_ssh_pass", "ansible_ssh_password"),
    "sudo_password": ("ansible_become_password", "ansible_become_pass", "ansible_sudo_pass", "_sudo_password"),
}
PYINFRA_NAMES = {alias: name for name, aliases in ANSIBLE_NAMES.items() for alias in aliases}
# pyinfra's other names, with the type of each. Any further ssh_* is the owner's own.
PYINFRA_ONLY: dict[str, type] = {
    "ssh_key_password": str,
    "ssh_config_file": str,
    "ssh_known_hosts_file": str,
    "ssh_strict_host_key_checking": str,
    "ssh_allow_agent": bool,
    "ssh_look_for_keys": bool,
    "ssh_forward_agent": bool,
    "ssh_connect_retries": int,
}
HOW_TO_WRITE = {str: "write it as text, in quotes", bool: "write true or false", int: "write a whole number"}
# pyinfra's names that mean nothing to `ssh`.
WITHOUT_EFFECT = (
    *("ssh_paramiko_connect_kwargs", "ssh_file_transfer_protocol"),
    *("ssh_connect_retry_min_delay", "ssh_connect_retry_max_delay"),
)
HOST_KEY_CHECKING = ("ansible_host_key_checking", "ansible_ssh_host_key_checking")
ARGUMENTS = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
KNOWN_NAMES = {
    *(*ANSIBLE_NAMES, *PYINFRA_NAMES, *ARGUMENTS, *HOST_KEY_CHECKING, "ansible_connection"),
    *(PREFIX + name for name in Settings.model_fields),
}
OUR_KINDS = ("ssh", "smart", "paramiko", "paramiko_ssh", "mitogen_ssh", "local")


def kind(variables: Variables) -> str:
    """Ansible's connection plugin, without its collection."""
    variable = variables.get("ansible_connection")
    if remedy := misread(variable.value):
        raise BadInput(f"{variable.where}: ansible_connection: {remedy}.")
    return str(variable.value or "ssh").rpartition(".")[2]


def is_manageable(variables: Variables) -> bool:
    """False for a switch, a Windows machine or a container."""
    has_a_shell = variables.get("ansible_shell_type").value not in ("powershell", "cmd")
    return has_a_shell and not variables.get("ansible_network_os").value and kind(variables) in OUR_KINDS


def read(variables: Variables) -> tuple[dict[str, object], list[str]]:
    """pyinfra's data for the connection, and warnings of what it cannot honour."""
    spelling = {PYINFRA_NAMES.get(name, name): name for name in variables}
    stated = dict(_checked({name: variables.get(spelling[name]) for name in spelling if _is_ours(name)}))
    if words := [word for name in ARGUMENTS for word in _words(name, variables.get(name))]:
        stated[options.ARGUMENTS] = words
    if any(str(variables.get(name).value).lower() in ("false", "no") for name in HOST_KEY_CHECKING):
        stated.setdefault("ssh_strict_host_key_checking", "no")
    warnings = [
        f"{variables.where(name)}: {name} is ignored, since the kit uses `ssh`. Remove it."
        for name in WITHOUT_EFFECT
        if name in spelling
    ]
    if kind(variables) not in OUR_KINDS:
        warnings.append(f"{variables.where('ansible_connection')}: ansible_connection is ignored: the kit uses SSH.")
    return stated, warnings


def _words(name: str, variable: Variable) -> list[str]:
    """Split as a shell would. What they mean is for `ssh` to say."""
    if remedy := misread(variable.value):
        raise BadInput(f"{variable.where}: {name}: {remedy}.")
    with suppress(ValueError):
        if isinstance(variable.value, str | None) and "\0" not in (variable.value or ""):
            return shlex.split(variable.value or "")
    raise BadInput(f"{variable.where}: {name}: write options as `ssh` takes them, such as -o ProxyJump=HOST.")


def _is_ours(name: str) -> bool:
    return name in ANSIBLE_NAMES or name in PYINFRA_ONLY


def _checked(variables: dict[str, Variable]) -> Iterator[tuple[str, object]]:
    for name, variable in variables.items():
        value, spelt = variable.value, " or ".join([*ANSIBLE_NAMES.get(name, ())[:1], name])
        if value is None:
            continue
        if remedy := misread(value):
            raise BadInput(f"{variable.where}: {spelt}: {remedy}.")
        if name == "ssh_port":
            if not re.fullmatch(r"[0-9]{1,5}", str(value)) or not 0 < int(str(value)) < 65536:
                raise BadInput(f"{variable.where}: {spelt}: write a port number.")
            value = int(str(value))
        elif name == "ssh_strict_host_key_checking" and type(value) is bool:  # YAML's reading of yes and no
            value = "yes" if value else "no"
        elif name in ANSIBLE_NAMES and name != "ssh_hostname" and type(value) is int:
            value = str(value)  # INI has no way to call 1234 text
        elif not isinstance(value, wanted := PYINFRA_ONLY.get(name, str)) or "\0" in str(value):
            raise BadInput(f"{variable.where}: {spelt}: {HOW_TO_WRITE[wanted]}.")
        yield name, value
