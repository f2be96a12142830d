"""What the roles need to know of a host: one fact, read in one round trip, and read again after each change."""

import hashlib
import json
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping
from weakref import WeakKeyDictionary

from pyinfra.api import FactBase, Host

from host.contract import paths, wire
from host.contract.manifest import id_of
from host.contract.replies import Holdings, Status
from host.contract.servers import MAIN, Server
from sparkwright import remote
from sparkwright.errors import ConnectionLost, Failure
from sparkwright.release import sources
from sparkwright.remote import connections, program

from . import share

Readings = defaultdict[str, str]
_latest: WeakKeyDictionary[Host, tuple[tuple[bool, int], Readings]] = WeakKeyDictionary()


def parse(output: str) -> Readings:
    """Each reading follows a line "@@ NAME"."""
    _, *parts = re.split(r"^@@ (\w+)$", output, flags=re.MULTILINE)
    return defaultdict(str, zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


class Survey(FactBase):
    def command(self, questions: Mapping[str, str]) -> str:
        return "\n".join(f"echo; echo '@@ {name}'; ({asked}) 2>/dev/null || true" for name, asked in questions.items())

    def process(self, output: list[str]) -> Readings:
        return parse("\n".join(output))


def of(connected: Host) -> Readings:
    state, host = connected.state, _itself(connected)
    changes = sum(each.operation_meta.executed for each in state.ops[host].values())
    moment = (state.is_executing, changes)
    if host not in _latest or _latest[host][0] != moment:
        with remote.expecting_an_answer():
            readings = host.get_fact(Survey, _questions(host), _sudo=True, _ignore_errors=True)
        if readings is None:
            raise ConnectionLost()
        _latest[host] = (moment, readings)
    return _latest[host][1]


def forget(connected: Host) -> None:
    """After a change that no operation on this host has recorded."""
    _latest.pop(_itself(connected), None)


def has_file(connected: Host, path: object, content: bytes) -> bool:
    """Of the supervisor, or a file that a role places."""
    return f"{hashlib.sha256(content).hexdigest()}  {path}" in of(connected)["digests"].splitlines()


def has_our_supervisor(connected: Host) -> bool:
    return has_file(connected, paths.PROGRAM, program.build())


def holdings(connected: Host, server: Server = MAIN, part: str = "checkpoint") -> Holdings:
    """`part` says whose record is their `checkpoint`: the model's, or the drafter's."""
    answer = of(connected)[_name_of_question(server, part)]
    if answer.startswith("{"):
        return wire.parse(Holdings, json.loads(answer))
    if has_our_supervisor(connected):
        raise Failure(answer.removeprefix("sparkwright: "))
    return Holdings()  # the deploy is about to replace a supervisor that is missing or broken


def status(connected: Host, server: Server) -> Status | None:
    """None if the host does not have that server yet."""
    return box.of_each.get(server) if (box := holdings(connected).status) else None


def _questions(host: Host) -> dict[str, str]:
    target = connections.target_of(host)
    placed = [paths.PROGRAM, *(path for role in share.every() for path in role.placed)]
    return {
        "digests": f"sha256sum {shlex.join(map(str, placed))}",
        **{
            _name_of_question(source.server, source.part): _ask_supervisor(source, target.settings.keep_releases)
            for source in sources.of_all(target.servers)
        },
        **{name: asked for role in share.every() for name, asked in role.questions.items()},
    }


def _ask_supervisor(source: sources.Source, keep: int) -> str:
    about = {"model": source.model, "revision": source.revision, "keep": keep}
    command = "survey" if source.server.is_main else f"--server={source.server.name} survey"
    return f"printf %s {shlex.quote(json.dumps(about))} | {remote.SUPERVISOR} {command} 2>&1"


def _name_of_question(server: Server, part: str) -> str:
    return part if server.is_main else f"{part}_{id_of(server.name)}"


def _itself(connected: Host) -> Host:
    """pyinfra's `host` is a proxy for whichever is current."""
    return connected.state.inventory.get_host(connected.name)
