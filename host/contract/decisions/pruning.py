"""What a prune leaves alone."""

from collections.abc import Collection

from host.contract.state import State


def releases_to_keep(state: State, on_disk: set[str], in_use: Collection[str | None], keep: int) -> set[str]:
    """Each keeps its runtime and its checkpoint too. Nothing is pruned during an activation."""
    return {release for release in on_disk if release in in_use or release in state.good[:keep]}
