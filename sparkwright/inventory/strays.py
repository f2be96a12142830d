"""Warns of what an inventory holds that looks meant for the kit, but is ignored. It may be another tool's."""

import difflib
import sys
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path

from host.contract import secrecy
from sparkwright.inventory.target import Target
from sparkwright.settings import PREFIX, Settings
from sparkwright.settings.values import Located, shown
from sparkwright.template.request import KWARGS

ONE_SLIP = 0.9  # above the likeness of Ansible's own names, such as ansible_become and ansible_become_pass
TYPO = 0.85  # a letter too many or too few in `port`, but not `ip_address` for `address`


def warn(warnings: Iterable[str]) -> None:
    """Each once, since hosts share their groups' files."""
    for text in dict.fromkeys(warnings):
        _warn(text)


def has_our_prefix(name: str) -> bool:
    return name.lower().replace("-", "_").startswith(PREFIX)


@lru_cache(maxsize=1024)
def is_the_owners(name: str) -> bool:
    """Whether a name with our prefix is neither a setting nor a plain typo of one."""
    bare = shown(name).removesuffix("=...").lower().replace("-", "_").removeprefix(PREFIX)
    for setting in Settings.model_fields:
        one_letter_differs = len(bare) == len(setting) and sum(map(str.__ne__, bare, setting)) == 1
        if one_letter_differs or sorted(bare) == sorted(setting):
            return False
    return not difflib.get_close_matches(bare, Settings.model_fields, n=1, cutoff=TYPO)


def warn_of_files(folder: Path, kind: str, names: set[str]) -> None:
    for entry in sorted(folder.glob("[!.]*")):
        if not {entry.name, entry.stem} & {*names, "ungrouped"}:
            _warn(f"{entry} is ignored: no {kind} has that name. There are: {', '.join(sorted(names))}.")


def warn_of_variables(layers: Iterable[Located], known: Collection[str]) -> None:
    owners: dict[str, str] = {}
    for where, name in dict.fromkeys((layer.where[name], name) for layer in layers for name in layer):
        if not has_our_prefix(name):
            _warn_of_slip(where, name, known)
        elif is_the_owners(name):
            owners.setdefault(shown(name), where)
    if owners:
        listed = ", ".join(f"{name} ({where})" for name, where in owners.items())
        _warn(f"Not among the kit's settings, and so ignored: {listed}.")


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
