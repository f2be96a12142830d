"""How a host is reached: from Ansible's variables and pyinfra's, to pyinfra's."""

import re
from collections.abc import Iterator

from sparkwright.errors import BadInput
from sparkwright.inventory import ssh_arguments
from sparkwright.inventory.variables import Variable, Variables
from sparkwright.settings import PREFIX, Settings
from sparkwright.settings.values import misread

ANSIBLE_NAMES = {
    "ssh_hostname": ("ansible_host", "ansible_ssh_host"),
    "ssh_user": ("ansible_user", "ansible_ssh_user"),
    "ssh_port": ("ansible_port", "ansible_ssh_port"),
    "ssh_key": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
    "ssh_password": ("ansible_password", "ansible_ssh_pass", "ansible_ssh_password"),
    "sudo_password": ("ansible_become_password", "ansible_become_pass", "ansible_sudo_pass", "_sudo_password"),
}
PYINFRA_NAMES = {alias: name for name, aliases in ANSIBLE_NAMES.items() for alias in aliases}
# Any other ssh_* is the owner's own.
PYINFRA_ONLY = (
    *("ssh_key_password", "ssh_allow_agent", "ssh_look_for_keys", "ssh_forward_agent", "ssh_config_file"),
    *("ssh_known_hosts_file", "ssh_strict_host_key_checking", "ssh_paramiko_connect_kwargs", "ssh_connect_retries"),
    *("ssh_connect_retry_min_delay", "ssh_connect_retry_max_delay", "ssh_file_transfer_protocol"),
)
ARGUMENTS = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
KNOWN_NAMES = {
    *(*ANSIBLE_NAMES, *PYINFRA_NAMES, *ARGUMENTS, "ansible_connection"),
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
    options, warnings = ssh_arguments.read({name: variables.get(name) for name in ARGUMENTS})
    if kind(variables) not in OUR_KINDS:
        warnings.append(f"{variables.where('ansible_connection')}: ansible_connection is ignored: the kit uses SSH.")
    return options | stated, warnings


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
        elif name in ANSIBLE_NAMES:
            is_digits = type(value) is int and name != "ssh_hostname"  # INI has no way to call 1234 text
            if not (isinstance(value, str) or is_digits):
                raise BadInput(f"{variable.where}: {spelt}: write it as text, in quotes.")
            value = str(value)
        yield name, value
