"""One host's variables. Only those that we ask for are decrypted and have their {{ }} resolved."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from sparkwright.inventory.ansible_process import Ansible, Unavailable
from sparkwright.settings.values import Encrypted, Located, Unreadable, Verbatim, shown
from sparkwright.settings.yaml_file import MAX_BYTES, MAX_DEPTH
from sparkwright.user_files import NotText

Reference = tuple[str, ...]  # a variable's name, and then keys within it
COMMAND_LINE = "--data"
TEMPLATED = re.compile(r"\{\{|\{%[-+\s]")
COST_OF_A_VALUE = 10  # in bytes, against MAX_BYTES


@dataclass(frozen=True)
class Variable:
    value: object
    where: str
    was_encrypted: bool = False


class Unresolved(Exception):
    """The text is the remedy."""


class Unset(Unresolved):
    pass


class Variables:
    def __init__(
        self, host: str, layers: Iterable[Located], overrides: Mapping[str, object], folder: Path, ansible: Ansible
    ) -> None:
        self._ansible, self._room = ansible, 0
        self._written: dict[str, Variable] = {}
        for name, variable in _lowest_first(layers, overrides):
            self._written.pop(name, None)  # so that, of two names for one thing, the higher comes last
            self._written[name] = variable
        self._given = {
            "inventory_hostname": host,
            "inventory_hostname_short": host if re.fullmatch(r"[\d.]+", host) else host.partition(".")[0],
            "inventory_dir": str(folder.absolute()),
            "omit": None,
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._written)

    def where(self, name: str) -> str:
        return self._written[name].where

    def get(self, name: str) -> Variable:
        """Its value is None if it is not set, and an Unreadable if it cannot be resolved."""
        written = self._written.get(name, Variable(None, ""))
        self._room = MAX_BYTES * 2
        try:
            value = self._referred((name,), ()) if name in self._written else None
        except Unresolved as remedy:
            value = Unreadable(str(remedy))
        except RecursionError:
            value = Unreadable("its {{ }} is nested too deep. Simplify it")
        comes_out_empty = value == "" and written.value != ""  # as with `| default('')`
        return replace(written, value=None if comes_out_empty else value)

    def _referred(self, reference: Reference, trail: tuple[Reference, ...]) -> object:
        name, *keys = reference
        if reference in trail or len(trail) > MAX_DEPTH:
            raise Unresolved("its {{ }} leads back to itself, or through too many variables. Write the value out")
        if name not in self._written:
            if name in self._given and not keys:
                return self._given[name]
            locked = " or ".join(map(str, self._ansible.locked))
            remedy = f"If it is in {locked}, give the vault password" if locked else "Set it, or write the value out"
            raise Unset(f"the variable {shown(name)} is not set. {remedy}")
        try:
            value, trail = self._written[name].value, (*trail, reference)
            for key in keys:  # only the part that is asked for has to be readable
                value = _part(value if isinstance(value, dict | list) else self._resolved(value, trail), key, name)
            return self._resolved(value, trail)
        except Unset:
            if self._written[name].was_encrypted:  # what looks like a name may be part of a password
                raise Unset(f"the {{{{ }}}} in {self.where(name)} names something that is not set. Set it") from None
            raise

    def _resolved(self, value: object, trail: tuple[Reference, ...]) -> object:
        self._room -= COST_OF_A_VALUE + (len(value) if isinstance(value, str) else 0)
        if self._room < 0:
            raise Unresolved("it is too large with its {{ }} resolved. Simplify it")
        if isinstance(value, Unreadable):
            raise Unresolved(value.remedy)
        if isinstance(value, Located) and value.repeated:
            raise Unresolved(f"{shown(min(value.repeated))} is given twice. Keep one")
        if isinstance(value, dict):
            return {key: self._resolved(inner, trail) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._resolved(inner, trail) for inner in value]
        if isinstance(value, Encrypted):
            return self._decrypted(value)
        if isinstance(value, str) and not isinstance(value, Verbatim) and TEMPLATED.search(value):
            from sparkwright.inventory import expressions  # Jinja is slow to import

            return expressions.evaluate(value, lambda reference: self._referred(reference, trail))
        return value

    def _decrypted(self, value: Encrypted) -> Verbatim:
        try:
            # `echo secret | ansible-vault encrypt_string` encrypts the newline too.
            return Verbatim(self._ansible.decrypt(value.text, "a !vault value").removesuffix("\n"))
        except Unavailable as reason:
            raise Unresolved(f"its value is encrypted, and {reason}") from None
        except NotText:
            raise Unresolved("its encrypted value is not UTF-8 text. Encrypt it again") from None


def _part(whole: object, key: str, name: str) -> object:
    parts = {str(index): item for index, item in enumerate(whole)} if isinstance(whole, list) else whole
    if not isinstance(parts, dict) or key not in parts:
        raise Unset(f"the variable {shown(name)} has no part {shown(key)}. Set it, or write the value out")
    return parts[key]


def _lowest_first(layers: Iterable[Located], overrides: Mapping[str, object]) -> Iterator[tuple[str, Variable]]:
    for layer in layers:
        for name, value in layer.items():
            if name in layer.repeated:
                value = Unreadable(f"{shown(name)} is given twice. Keep one")
            yield name, Variable(value, layer.where[name], layer.was_encrypted)
    for name, value in overrides.items():
        yield name, Variable(value, COMMAND_LINE)
