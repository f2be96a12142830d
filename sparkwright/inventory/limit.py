"""Chooses hosts by Ansible's patterns, for --limit."""

import fnmatch
import re
from collections.abc import Iterable

from sparkwright.errors import BadInput
from sparkwright.inventory.target import Target

BETWEEN_COLONS = re.compile(r"(?:\[[^\]]*\]|[^:\s])+")  # a colon in brackets belongs to a slice
POSITION = re.compile(r"(?P<pattern>.+)\[(?:(?P<index>-?\d+)|(?P<first>\d+):(?P<last>\d*))\]")


def select(targets: list[Target], patterns: Iterable[str]) -> list[Target]:
    """In the inventory's order. As in Ansible, the terms with & and ! apply last, wherever they stand."""
    patterns = list(patterns)
    terms = [term for pattern in patterns for term in _terms(pattern, targets)]
    chosen = {name for term in terms if term[0] not in "&!" for name in _required(term, targets)}
    chosen = chosen or {each.name for each in targets}
    for term in terms:
        if term[0] == "&":
            chosen &= _required(term[1:], targets)
        elif term[0] == "!":
            chosen -= _required(term[1:], targets, widely=True)
    if not chosen:
        raise BadInput(f"--limit {','.join(patterns)} leaves no host. {_known(targets)}")
    return [each for each in targets if each.name in chosen]


def _terms(pattern: str, targets: list[Target]) -> list[str]:
    """An IPv6 address has colons of its own."""
    is_one_host = any(pattern.lstrip("&!") == each.name for each in targets)
    parts = pattern.split(",") if "," in pattern or is_one_host else BETWEEN_COLONS.findall(pattern)
    if terms := [part.strip() for part in parts if part.strip()]:
        return terms
    raise BadInput(f"--limit is empty. {_known(targets)}")


def _required(term: str, targets: list[Target], widely: bool = False) -> set[str]:
    """Ansible only warns of a term that matches nothing, so a mistyped `!spark2` would spare no host."""
    if names := set(_by_position(term, targets) or _matching(term, targets, widely)):
        return names
    raise BadInput(f"--limit {term} matches no host. {_known(targets)}")


def _by_position(term: str, targets: list[Target]) -> list[str]:
    """As in sparks[0], sparks[-1] or sparks[1:2], which includes both ends."""
    if term.startswith("~") or not (found := POSITION.fullmatch(term)):
        return []
    first, last = found["index"] or found["first"], found["index"] or found["last"] or "-1"
    return _matching(found["pattern"], targets)[int(first) : int(last) + 1 or None]


def _matching(term: str, targets: list[Target], widely: bool = False) -> list[str]:
    """Unless it leaves hosts out, a glob that matches hosts' names means those: `spark*` is not the group `sparks`."""
    try:
        pattern = re.compile(term[1:] if term.startswith("~") else fnmatch.translate(term))
    except re.error as error:
        raise BadInput(f"--limit {term} is not a regular expression: {error}.") from None

    def by_name(target: Target) -> bool:
        return term in ("all", *target.groups) or any(
            map(pattern.match, (target.name, target.listed_as or target.name))
        )

    def by_group(target: Target) -> bool:
        return any(map(pattern.match, {*target.groups} - {"all", "ungrouped"}))  # or `a*` would choose every host

    groups_count = widely or not any(map(by_name, targets))
    return [each.name for each in targets if by_name(each) or (groups_count and by_group(each))]


def _known(targets: list[Target]) -> str:
    return f"There are: {', '.join(each.listed_as or each.name for each in targets)}."
