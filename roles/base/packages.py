"""System packages, with a record of those that the kit added, for `uninstall`."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host

from host.contract import paths
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.steps import operation, step
from sparkwright.remote import network
from sparkwright.settings import Settings

# nftables shields the engine's internal port.
ESSENTIAL = ["ca-certificates", "nftables", "python3", "python3-venv"]
# For kernels that are built at first start, and for the go_build check.
TOOLCHAINS = ["bubblewrap", "g++", "gcc", "golang-go", "libc6-dev", "python3-dev"]
ALL = ESSENTIAL + TOOLCHAINS

INSTALLED = "dpkg-query -W -f '${db:Status-Status} ${Package}\\n' | sed -n 's/^installed //p' | sort -u"
CONFIG, SOURCES, LISTS, BEFORE = (paths.RUN / name for name in ("apt.conf", "apt.list", "apt-lists", "packages"))
INSTALL = f"""
export APT_CONFIG={CONFIG} DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 LC_ALL=C
install -d -m 755 {paths.VAR} {LISTS} {LISTS}/partial
{INSTALLED} >{BEFORE}
apt-get update
apt-get install --yes --no-remove $names; status=$?
{INSTALLED} | comm -13 {BEFORE} - >>{paths.PACKAGES_ADDED}
exit $status
"""


def missing(connected: Host, names: list[str]) -> list[str]:
    return sorted(set(names) - set(survey.of(connected)["packages"].split()))


@operation
def present(settings: Settings, names: list[str], bundled: bool = False) -> Iterator[FunctionCommand | str]:
    if not (wanted := names and missing(host, names)):
        return
    yield f"install -d -m 755 {paths.RUN}"
    # Waiting for the lock outlasts unattended upgrades.
    options = ['DPkg::Lock::Timeout "600";', 'APT::Install-Recommends "false";', *network.apt_proxy(settings)]
    if bundled:
        options += [f'Dir::Etc::SourceList "{SOURCES}";', 'Dir::Etc::SourceParts "/dev/null";']
        options += [f'Dir::State::Lists "{LISTS}";']
        yield f"echo 'deb [trusted=yes] file:{paths.BUNDLE}/packages ./' >{SOURCES}"
    # In a file, as a proxy's address may hold a password.
    yield step(lambda host: remote.shell(host, f"umask 077; cat >{CONFIG}", "\n".join(options)))
    yield f"names='{' '.join(wanted)}'{INSTALL}"
