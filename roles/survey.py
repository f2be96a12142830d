"""What the roles need to know of a host, read in one round trip, and read again after each change."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from pyinfra.api import Host

from host.supervisor import paths
from roles import program
from roles.readings import parse
from sparkwright import connections, remote

SYSTEM = "/etc/systemd/system"
FOLDERS = (paths.OPT, paths.RELEASES, paths.VAR, paths.KEYS.parent)
INSTALLED = "dpkg-query -W -f '${db:Status-Status} ${Package}\\n' | sed -n 's/^installed //p' | sort -u"
RESTRICTED = "grep -qs 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns"
PLACED = f"{paths.PROGRAM} {SYSTEM}/sparkwright-* {SYSTEM}/*.d/sparkwright.conf /etc/sysctl.d/*-sparkwright.conf"
KNOWN_FILES = " ".join(map(str, [*FOLDERS, paths.KEYS, paths.ROUTER_KEYS, paths.BUNDLE]))
QUESTIONS = {
    "packages": INSTALLED,
    "user": f"getent passwd {paths.USER}",
    "files": f"stat -L -c '%n %U:%G %a %s' {KNOWN_FILES}",
    "digests": f"sha256sum {PLACED}",
    "overrides": f"ls -d {SYSTEM}/{paths.ENGINE_UNIT}.d/*.conf",
    "sandbox": f"! {RESTRICTED} || cmp -s /usr/bin/bwrap {paths.BIN}/bwrap || echo outdated",
    "active": "systemctl list-units --plain --no-legend --state=active 'sparkwright-*' | cut -d' ' -f1",
    "enabled": f"basename -a {SYSTEM}/*.wants/sparkwright-*",
}


@dataclass(frozen=True)
class File:
    owner: str
    mode: str
    size: str


@dataclass(frozen=True)
class Survey:
    packages: set[str]
    has_user: bool
    files: dict[str, File]
    digests: dict[str, str]
    overrides: list[str]  # what `systemctl edit` leaves: the server would run in a way that no release describes
    sandbox_is_outdated: bool
    active: list[str]
    enabled: list[str]
    supervisor: dict[str, Any]  # host/survey.py; empty until the supervisor is installed

    @property
    def has_supervisor(self) -> bool:
        return self.digests.get(str(paths.PROGRAM)) == _program_digest()


_latest: WeakKeyDictionary[Host, tuple[tuple[bool, int], Survey]] = WeakKeyDictionary()


def of(connected: Host) -> Survey:
    state, host = connected.state, _itself(connected)
    changes = sum(each.operation_meta.executed for each in state.ops[host].values())
    moment = (state.is_executing, changes)
    if host not in _latest or _latest[host][0] != moment:
        _latest[host] = (moment, _read(host))
    return _latest[host][1]


def forget(connected: Host) -> None:
    """After a change that no operation on this host has recorded."""
    _latest.pop(_itself(connected), None)


def _read(host: Host) -> Survey:
    settings = connections.target_of(host).settings
    about = {"model": settings.model, "revision": settings.model_revision, "keep": settings.keep_releases}
    script = [f"echo '@@ {name}'; ({question}) 2>/dev/null" for name, question in QUESTIONS.items()]
    # A supervisor that is missing or not ours may fail: the deploy is about to replace it.
    is_ours = f"echo '{_program_digest()}  {paths.PROGRAM}' | sha256sum --check --status"
    script.append(f"echo '@@ supervisor'; {remote.SUPERVISOR} survey || ! {is_ours}")
    found = parse(remote.shell(host, "\n".join(script), json.dumps(about)))
    return Survey(
        packages=set(found["packages"].split()),
        has_user=bool(found["user"]),
        files={name: File(*rest) for name, *rest in map(str.split, found["files"].splitlines())},
        digests={line[66:]: line[:64] for line in found["digests"].splitlines()},
        overrides=found["overrides"].splitlines(),
        sandbox_is_outdated=bool(found["sandbox"]),
        active=found["active"].split(),
        enabled=found["enabled"].split(),
        supervisor=json.loads(found["supervisor"] or "{}"),
    )


def _itself(connected: Host) -> Host:
    """pyinfra's `host` is a proxy for whichever is current."""
    return connected.state.inventory.get_host(connected.name)


def _program_digest() -> str:
    return hashlib.sha256(program.build()).hexdigest()
