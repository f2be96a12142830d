"""What a prune leaves alone."""

from collections.abc import Collection

from host.contract.state import State


def releases_to_keep(state: State, on_disk: set[str], in_use: Collection[str | None], keep: int) -> set[str]:
    """Each keeps its runtime and its checkpoint too. Nothing is pruned during an activation.

    A trial never becomes a good release, so it takes the place of none, and goes at the first prune after it.
    A release that the state does not know may be a good one whose record was lost.
    """
    return on_disk.intersection([*in_use, *state.good[:keep]]) | (on_disk - state.known_releases)
