"""Warns of what an inventory holds that looks meant for the kit, but is ignored. It may be another tool's."""

import difflib
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from sparkwright import secrecy
from sparkwright.inventory.target import Target
from sparkwright.settings import PREFIX
from sparkwright.settings.yaml_file import Located, shown
from sparkwright.template.request import KWARGS

ONE_SLIP = 0.9  # above the likeness of Ansible's own names, such as ansible_become and ansible_become_pass


def warn_of_files(folder: Path, kind: str, names: set[str]) -> None:
    for entry in sorted(folder.glob("[!.]*")):
        if not {entry.name, entry.stem} & names:
            _warn(f"{entry} is ignored: no {kind} has that name. There are: {', '.join(sorted(names))}.")


def warn_of_variables(layers: Iterable[Located], known: Collection[str]) -> None:
    # Hosts share their groups' layers. A name with our prefix is never ignored: it is valid or refused.
    for where, name in dict.fromkeys((layer.where[name], name) for layer in layers for name in layer):
        if not name.startswith(PREFIX):
            _warn_of_slip(where, name, known)


def warn_of_template_kwargs(targets: Iterable[Target]) -> None:
    """Only with the kit's template: what a user's own takes is not known."""
    setting = f"{PREFIX}template_kwargs"
    ours = [each for each in targets if each.settings.template is None and setting in each.where]
    for where, name in dict.fromkeys((t.where[setting], name) for t in ours for name in t.settings.template_kwargs):
        _warn_of_slip(f"{where}: {setting}", name, KWARGS)


def warn_of_secret_arguments(targets: Iterable[Target]) -> None:
    setting = f"{PREFIX}extra_args"
    exposed = (each for each in targets if secrecy.masked(each.settings.extra_args) != list(each.settings.extra_args))
    for where in dict.fromkeys(each.where[setting] for each in exposed):
        _warn(
            f"{where}: {setting} holds a secret, which the host's process list and journal will show. "
            "Use spark_hf_token for the hub's token, and spark_extra_env for any other."
        )


def _warn_of_slip(where: str, name: str, known: Collection[str]) -> None:
    if name not in known and (close := difflib.get_close_matches(name.lower(), known, n=1, cutoff=ONE_SLIP)):
        _warn(f"{where}: {shown(name)} is ignored. Did you mean {close[0]}?")


def _warn(text: str) -> None:
    print(text, file=sys.stderr)
