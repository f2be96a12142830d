"""Where a new sequence joins the line, given as the priority by which vLLM orders those that wait. Lower goes first."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection

# vLLM cannot change a priority later, so the end of the line leaves room for others to go in between.
ROOM = 2**32


class Line:
    """A key's sequence goes before the first one whose own key has more ahead of it. Each key keeps its own order.

    Nobody waits for ever: what a key has ahead of a sequence only falls, and none is passed for having nothing ahead.
    """

    def __init__(self, unfinished: Collection[str]) -> None:
        self._unfinished = unfinished  # the engine's own record, so that nothing here has to be given back
        self._joined: dict[str, tuple[bytes, int]] = {}
        self._by_caller: defaultdict[bytes, list[int]] = defaultdict(list)

    def join(self, sequence: str, caller: bytes) -> int:
        """The priority for a sequence that the engine has just recorded."""
        if len(self._unfinished) != len(self._joined) + 1:
            self._forget_finished()
        priority = self._place_for(self._by_caller[caller])
        self._joined[sequence] = caller, priority
        self._by_caller[caller].append(priority)
        return priority

    def _forget_finished(self) -> None:
        self._joined = {sequence: place for sequence, place in self._joined.items() if sequence in self._unfinished}
        self._by_caller.clear()
        for caller, priority in self._joined.values():
            self._by_caller[caller].append(priority)

    def _place_for(self, own: list[int]) -> int:
        callers = [priorities for priorities in self._by_caller.values() if priorities]
        passed = []
        for priorities in callers:
            first = max(len(own) + 1, bisect_right(priorities, own[-1]) if own else 0)
            passed += priorities[first : first + 1]
        if not passed:
            return max((priorities[-1] for priorities in callers), default=0) + ROOM
        behind = min(passed)
        earlier = [priorities[at - 1] for priorities in callers if (at := bisect_left(priorities, behind))]
        return (max(earlier, default=behind - ROOM) + behind) // 2
