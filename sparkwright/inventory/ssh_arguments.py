"""Turns the `ssh` options of ansible_ssh_common_args and its kin into pyinfra's data."""

import getopt
import os
import re
import shlex
from collections.abc import Iterator, Mapping

from sparkwright.errors import BadInput
from sparkwright.inventory.variables import Variable
from sparkwright.settings.values import misread

PROXY_COMMAND = "ssh_proxy_command"  # the kit's own: sparkwright/pyinfra_patches/ssh.py runs it
SSH_FLAGS = "1246ab:c:e:fgi:kl:m:no:p:qstvxAB:CD:E:F:GI:J:KL:MNO:P:Q:R:S:TVw:W:XYy"
LONG_NAMES = {"-F": "ConfigFile", "-J": "ProxyJump", "-i": "IdentityFile", "-l": "User", "-p": "Port"}
# By option: pyinfra's name for it, and the values that pyinfra can take.
HONOURED = {
    "proxycommand": (PROXY_COMMAND, r".+"),
    "proxyjump": (PROXY_COMMAND, r"[\w\[][^\s,]*(,[\w\[][^\s,]*)*"),
    "configfile": ("ssh_config_file", r".+"),
    "identityfile": ("ssh_key", r".+"),
    "user": ("ssh_user", r".+"),
    "port": ("ssh_port", r"[1-9][0-9]{0,4}"),
    "userknownhostsfile": ("ssh_known_hosts_file", r"\S+"),
    "stricthostkeychecking": ("ssh_strict_host_key_checking", r"yes|no|off|ask|accept-new"),
}
CHOOSE_THE_MACHINE = ("hostname", "proxyjump", "proxycommand", "port")


def read(variables: Mapping[str, Variable]) -> tuple[dict[str, object], list[str]]:
    """The data, and a warning that names each option which is not honoured. As with `ssh`, the first value counts."""
    chosen: dict[str, tuple[str, str]] = {}
    warnings = []
    for name, variable in variables.items():
        ignored = []
        for option, value in _options(name, variable):
            key = option.lower()
            if key in HONOURED and re.fullmatch(HONOURED[key][1], value) and (key != "port" or int(value) < 65536):
                chosen.setdefault(HONOURED[key][0], (key, value))
            elif key in CHOOSE_THE_MACHINE:
                raise BadInput(f"{variable.where}: {name}: {option} cannot be used so. Put it in ~/.ssh/config.")
            else:
                ignored.append(option)
        if ignored:
            warnings.append(f"{variable.where}: {name}: the kit's SSH client goes without {', '.join(ignored)}.")
    return {name: _converted(key, value, chosen) for name, (key, value) in chosen.items()}, warnings


def _options(name: str, variable: Variable) -> Iterator[tuple[str, str]]:
    if remedy := misread(variable.value):
        raise BadInput(f"{variable.where}: {name}: {remedy}.")
    wrong = BadInput(f"{variable.where}: {name}: write options as `ssh` takes them, such as -o ProxyJump=HOST.")
    if not isinstance(variable.value, str | None) or "\0" in (variable.value or ""):
        raise wrong
    try:
        flags, rest = getopt.getopt(shlex.split(variable.value or ""), SSH_FLAGS)
    except (ValueError, getopt.GetoptError):
        raise wrong from None
    if rest:
        raise wrong
    for flag, value in flags:
        if flag != "-o":
            yield LONG_NAMES.get(flag, flag), value
        elif found := re.fullmatch(r"\s*([A-Za-z0-9]+)[\s=]+(.*)", value, re.DOTALL):
            yield found[1], found[2].strip()
        else:
            raise wrong


def _converted(key: str, value: str, chosen: Mapping[str, tuple[str, str]]) -> object:
    if key == "port":
        return int(value)
    if key == "configfile":
        return os.path.expanduser(value)  # noqa: PTH111 (Path raises for an unknown user)
    if key == "proxyjump" and value != "none":
        *earlier, last = value.split(",")
        words = ["ssh", *(["-J", ",".join(earlier)] if earlier else [])]
        if "ssh_config_file" in chosen:
            words += ["-F", str(_converted(*chosen["ssh_config_file"], chosen))]
        return f"{shlex.join(words)} -W '[%h]:%p' {shlex.quote('ssh://' + last.removeprefix('ssh://'))}"
    return value
