"""System packages, with a record of those that the kit added, for `uninstall`."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host

from host.contract import paths
from sparkwright import remote
from sparkwright.bundle import manifest, transfer
from sparkwright.deploying import survey
from sparkwright.deploying.steps import narrator, operation, step
from sparkwright.errors import Failure
from sparkwright.remote import connections, network
from sparkwright.settings import Settings

from . import apt

# nftables shields the engine's internal port.
ESSENTIAL = ["ca-certificates", "nftables", "python3", "python3-venv"]
# For kernels that are built at first start, and for the go_build check.
TOOLCHAINS = ["bubblewrap", "g++", "gcc", "golang-go", "libc6-dev", "python3-dev"]
DOOR = ["haproxy"]
ALL = ESSENTIAL + TOOLCHAINS + DOOR
# A bundle also holds those for alerts and routers, so that they can be turned on with no network.
BUNDLED = [*ALL, "apprise", "curl"]

BUNDLE_AGAIN = "For a host with no network, run `sparkwright bundle` on it again."

INSTALLED = "dpkg-query -W -f '${db:Status-Status} ${Package}\\n' | sed -n 's/^installed //p' | sort -u"
SOURCES, LISTS, BEFORE = (paths.RUN / name for name in ("apt.list", "apt-lists", "packages"))
INSTALL = f"""
export {apt.ENVIRONMENT}
{INSTALLED} >{BEFORE}
apt-get install --yes --no-remove $names; status=$?
{INSTALLED} | comm -13 {BEFORE} - >>{paths.PACKAGES_ADDED}
exit $status
"""


def missing(connected: Host, names: list[str]) -> list[str]:
    return sorted(set(names) - set(survey.of(connected)["packages"].split()))


def preview(connected: Host, names: list[str]) -> Iterator[str]:
    if wanted := missing(connected, names):
        yield f"Install system packages: {', '.join(wanted)}."


def for_a_feature(settings: Settings, names: list[str]) -> Iterator[FunctionCommand | str]:
    """From the bundle, if it was made for a system like this one, which a router may not be."""
    if not (wanted := names and missing(host, names)):
        return
    bundle = manifest.read(settings.bundle) if settings.bundle else None
    if not (bundle and survey.of(host)["system"] == f"{bundle.architecture} {bundle.os}"):
        yield from _installed(settings, wanted, bundled=False)
        return
    files = [name for name in bundle.files if name.startswith("packages/")]
    if lacking := [name for name in wanted if not any(file.startswith(f"packages/{name}_") for file in files)]:
        if lacking == DOOR or not connections.target_of(host).serves:  # the first bundles hold no HAProxy
            said = f"{bundle.folder} does not hold {', '.join(lacking)}, so apt fetches it. {BUNDLE_AGAIN}"
            yield step(lambda host: narrator(host)(said))
            yield from _installed(settings, wanted, bundled=False)
            return
        raise Failure(f"{bundle.folder} does not hold {', '.join(lacking)}. Run `sparkwright bundle` on it again.")
    yield step(lambda host: transfer.send(host, bundle, files, narrator(host)))
    yield from _installed(settings, wanted, bundled=True)


@operation
def present(settings: Settings, names: list[str], bundled: bool = False) -> Iterator[FunctionCommand | str]:
    if wanted := names and missing(host, names):
        yield from _installed(settings, wanted, bundled)


@operation
def door(settings: Settings) -> Iterator[FunctionCommand | str]:
    yield from for_a_feature(settings, DOOR)


def _installed(settings: Settings, wanted: list[str], bundled: bool) -> Iterator[FunctionCommand | str]:
    yield f"install -d -m 755 {paths.RUN} {paths.VAR} {LISTS} {LISTS}/partial"
    options = [
        f'DPkg::Lock::Timeout "{apt.PATIENCE_SECONDS}";',
        'APT::Install-Recommends "false";',
        *network.apt_proxy(settings),
    ]
    if bundled:
        options += [f'Dir::Etc::SourceList "{SOURCES}";', 'Dir::Etc::SourceParts "/dev/null";']
        options += [f'Dir::State::Lists "{LISTS}";']
        yield f"echo 'deb [trusted=yes] file:{paths.BUNDLE}/packages ./' >{SOURCES}"
    # In a file, as a proxy's address may hold a password.
    yield step(lambda host: remote.shell(host, f"umask 077; cat >{apt.CONFIG}", "\n".join(options)))
    yield step(lambda host: apt.update(host, narrator(host)))
    yield step(lambda host: apt.await_turn(host, narrator(host)))
    yield f"names='{' '.join(wanted)}'{INSTALL}"
    if "haproxy" in wanted:
        yield "systemctl disable --now --quiet haproxy.service"  # the package's own, which would run idle
