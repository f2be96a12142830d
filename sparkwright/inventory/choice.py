"""Which of an inventory's hosts are ours, and which of its mistakes therefore stop us."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from sparkwright.errors import BadInput
from sparkwright.inventory.host_files import Unread
from sparkwright.inventory.topology import ROUTERS
from sparkwright.inventory.tree import Tree

SPARKS = "sparks"


def candidates(tree: Tree) -> Iterator[tuple[str, bool]]:
    """Each host that may be ours, and whether it would get a server."""
    for host, memberships in tree.memberships.items():
        groups = tree.lineage(memberships)
        serves = SPARKS in groups if SPARKS in tree.variables else ROUTERS not in groups
        if serves or ROUTERS in groups:
            yield host, serves


def judge_mistakes(tree: Tree, unread: Sequence[Unread]) -> list[str]:
    """Raises for a mistake that could change our hosts. The others become warnings."""
    hosts = [host for host, _ in candidates(tree)]
    groups = tree.lineage(group for host in hosts for group in tree.memberships[host]) | {"all", SPARKS, ROUTERS}
    for group, message in tree.mistakes:
        if not hosts or group in groups or tree.lineage([group]) & {SPARKS, ROUTERS}:
            raise BadInput(message)
    for file in unread:
        any_host_is_ours = SPARKS not in tree.variables and file.mentions(["hosts", "ansible_host"])
        if any_host_is_ours or file.mentions([*hosts, *groups]):
            raise BadInput(file.message)
    if unread and not tree.entries and SPARKS not in tree.variables:
        raise BadInput("\n".join(file.message for file in unread))
    messages = [*(message for _, message in tree.mistakes), *(file.message for file in unread)]
    return [f"{message} Going on without it." for message in messages]


def announcement(path: Path, tree: Tree, servers: Collection[str], left_out: Collection[str]) -> list[str]:
    sentences = []
    if SPARKS not in tree.variables and servers:
        sentences.append(f"there is no group `{SPARKS}`, so the kit takes these for Sparks: {', '.join(servers)}.")
    if left_out:
        sentences.append(f"SSH cannot manage these, so they are left out: {', '.join(left_out)}.")
    return [f"{path}: {' '.join(sentences)}"] if sentences else []
