"""Turns a host's connection variables, under pyinfra's names, into the options of `ssh`."""

from collections.abc import Iterator, Mapping
from typing import Any

ARGUMENTS = "ssh_arguments"  # the kit's own: the words of ansible_ssh_common_args and its kin
FLAGS = {"ssh_user": "-l", "ssh_port": "-p", "ssh_key": "-i"}


def of(variables: Mapping[str, Any]) -> Iterator[str]:
    """`ssh` takes the first value of an option, so a variable wins over the arguments, and both over its files."""
    for name, flag in FLAGS.items():
        if variables.get(name):
            yield from (flag, str(variables[name]))
    if known_hosts := variables.get("ssh_known_hosts_file"):
        yield f"-oUserKnownHostsFile={_quoted(known_hosts)}"
    if checking := variables.get("ssh_strict_host_key_checking"):
        yield f"-oStrictHostKeyChecking={_quoted(checking)}"
    if variables.get("ssh_allow_agent") is False:
        yield "-oIdentityAgent=none"
    if variables.get("ssh_look_for_keys") is False:
        yield "-oIdentityFile=none"
    if variables.get("ssh_forward_agent"):
        yield "-oForwardAgent=yes"
    if retries := variables.get("ssh_connect_retries"):
        yield f"-oConnectionAttempts={retries + 1}"
    yield from variables.get(ARGUMENTS) or ()
    if config_file := variables.get("ssh_config_file"):  # of this option alone, `ssh` takes the last value
        yield from ("-F", str(config_file))


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))
