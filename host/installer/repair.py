"""Repairs a runtime with no controller, from where the last deploy took its wheels."""

from functools import partial

from host.contract import paths
from host.contract.calls import Install, Job, WheelSource
from host.contract.errors import Problem
from host.contract.manifest import id_of
from host.contract.replies import follow
from host.contract.wording import Say
from host.records import store
from host.system import systemd

from . import environments, jobs

JOB = "repair"


def keep_source(source: WheelSource) -> None:
    store.write(paths.WHEEL_SOURCE, source, mode=0o600)  # an index's or a proxy's URL may hold a password


def source() -> WheelSource | None:
    return store.read_if_whole(paths.WHEEL_SOURCE, WheelSource)


def is_under_way() -> bool:
    return systemd.is_busy(jobs.unit_of(JOB))


def begin(runtime: str, thorough: bool) -> None:
    folder = paths.RUNTIMES / runtime
    lock = (folder / paths.LOCK).read_text(errors="replace") if (folder / paths.LOCK).is_file() else ""
    if id_of(lock) != runtime:
        environments.distrust(folder)
        raise Problem(f"The runtime {folder} is damaged or gone. Deploy again to reinstall it.")
    # With no source on record, no index is asked. The damage is then only marked, for the next deploy.
    origin = source() or WheelSource({}, "", wheels=str(paths.BUNDLE))
    jobs.start(Job(JOB, origin.environment, origin.extra_cas, Install(lock, origin.wheels, thorough)))


def run(runtime: str, thorough: bool, say: Say) -> bool:
    """Whether there was anything to repair."""
    begin(runtime, thorough)
    ending = follow(partial(jobs.watch, JOB), say)
    if ending.error:
        raise Problem(f"{ending.error}\nDeploy again to repair it.")
    return ending.report == {"changed": True}
