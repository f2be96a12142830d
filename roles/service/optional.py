"""A unit that runs only while the inventory asks for it, with settings that the supervisor keeps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pyinfra.api import Host
from pyinfra.operations import systemd

from host.contract import paths
from sparkwright.deploying import placed, survey
from sparkwright.deploying.steps import step


@dataclass(frozen=True)
class OptionalUnit:
    """`wanted` and `held` are the ids of its settings in the inventory and on the host, or None for off."""

    what: str  # in the words of `plan`
    source: Path

    @property
    def files(self) -> placed.Files:
        return {paths.UNITS / self.source.name: self.source}

    def converge(
        self, connected: Host, wanted: str | None, held: str | None, configure: Callable[[Host], object]
    ) -> Iterator[object]:
        if self._is_settled(connected, wanted, held):
            return
        if wanted and (stale := placed.differing(connected, self.files)):
            yield from placed.put(stale)
            yield from systemd.daemon_reload._inner()
        yield step(configure)

    def preview(self, connected: Host, wanted: str | None, held: str | None) -> Iterator[str]:
        if not self._is_settled(connected, wanted, held):
            yield f"{'Turn off' if wanted is None else 'Turn on' if held is None else 'Update'} {self.what}."

    def _is_settled(self, connected: Host, wanted: str | None, held: str | None) -> bool:
        runs = [self.source.name in survey.of(connected)[condition].split() for condition in ("active", "enabled")]
        if wanted is None:
            return held is None and not any(runs)
        return held == wanted and all(runs) and not placed.differing(connected, self.files)
