"""Stock vLLM in its own virtual environment, installed by uv from a hash lock."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host, deploy

from host.contract import paths
from host.contract.calls import Install, WheelSource
from host.contract.manifest import id_of
from sparkwright import remote
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.share import Share
from sparkwright.deploying.steps import await_job, operation, start_job, step
from sparkwright.remote import network


@deploy("runtime")
def begin(deployment: Deployment) -> None:
    tools(deployment, name="uv and the hub client, pinned by hash", _sudo=True)
    source_kept(deployment, name="Where the host can repair its runtime from", _sudo=True)
    installing(deployment, name=f"Start installing vLLM {deployment.settings.vllm_version}", _sudo=True)


@deploy("runtime")
def finish(deployment: Deployment) -> None:
    installed(deployment, name="Wait for the install", _sudo=True)
    for each in host.loop(_with_other_runtimes(deployment)):
        installing(each, name=f"Start installing vLLM {each.settings.vllm_version}", _sudo=True)
        installed(each, name="Wait for that install", _sudo=True)


def _with_other_runtimes(deployment: Deployment) -> list[Deployment]:
    return list({each.runtime: each for each in deployment.beside if each.runtime != deployment.runtime}.values())


@operation
def tools(deployment: Deployment) -> Iterator[FunctionCommand]:
    if not has_tools(host, deployment):
        yield _start("tools", deployment, deployment.tools_lock, "tools")
        yield step(lambda host: await_job(host, "tools"))


@operation
def source_kept(deployment: Deployment) -> Iterator[FunctionCommand]:
    source = _source(deployment)
    if survey.holdings(host).wheel_source != source.id:
        yield step(lambda host: remote.supervisor(host).keep_wheel_source(source=source))


@operation
def installing(deployment: Deployment) -> Iterator[FunctionCommand]:
    if not has_runtime(host, deployment):
        yield _start("runtime", deployment, deployment.lock, deployment.wheels_folder)


@operation
def installed(deployment: Deployment) -> Iterator[FunctionCommand]:
    if not has_runtime(host, deployment):
        yield step(lambda host: await_job(host, "runtime"))


def has_tools(connected: Host, deployment: Deployment) -> bool:
    return survey.holdings(connected).tools == id_of(deployment.tools_lock)


def has_runtime(connected: Host, deployment: Deployment) -> bool:
    return deployment.runtime in survey.holdings(connected).runtimes


def _source(deployment: Deployment) -> WheelSource:
    everything = network.environment(deployment.settings)
    for_wheels = {name: value for name, value in everything.items() if not name.startswith("HF_")}
    wheels = str(paths.BUNDLE / "wheels") if deployment.bundle else None
    return WheelSource(for_wheels, network.extra_cas(deployment.settings), wheels)


def _start(job: str, deployment: Deployment, lock: str, part_of_bundle: str) -> FunctionCommand:
    install = Install(lock, str(paths.BUNDLE / part_of_bundle) if deployment.bundle else None)
    return step(lambda host: start_job(host, job, deployment.settings, install))


def preview(connected: Host, deployment: Deployment) -> Iterator[str]:
    for each in [deployment, *_with_other_runtimes(deployment)]:
        if not has_runtime(connected, each):
            size = "" if deployment.bundle else ", about 4 GB to download"
            yield f"Install vLLM {each.settings.vllm_version}: {each.lock.count('==')} wheels{size}."
    if has_runtime(connected, deployment) and survey.holdings(connected).wheel_source != _source(deployment).id:
        yield "Record the package index from which the host repairs its runtime."


SHARE = Share(
    phase="Installing vLLM",
    preview=preview,
    made=(paths.RUNTIMES, paths.TOOLS, paths.UV_CACHE, paths.COMPILE_CACHES, paths.WHEEL_SOURCE),
)
