"""Stock vLLM in its own virtual environment, installed by uv from a hash lock."""

from collections.abc import Iterator

from pyinfra import host
from pyinfra.api import FunctionCommand, Host, deploy

from host.installer.environments import lock_id
from host.supervisor import paths
from roles import survey
from roles.plan import Plan
from roles.steps import await_job, operation, start_job, step
from sparkwright import locks


@deploy("runtime")
def begin(plan: Plan) -> None:
    tools(plan, name="uv and the hub client, pinned by hash", _sudo=True)
    installing(plan, name=f"Start installing vLLM {plan.settings.vllm_version}", _sudo=True)


@deploy("runtime")
def finish(plan: Plan) -> None:
    installed(plan, name="Wait for the install", _sudo=True)


@operation
def tools(plan: Plan) -> Iterator[FunctionCommand]:
    if not has_tools(host):
        yield step(
            lambda host: start_job(host, "tools", plan.settings, lock=locks.tools(), wheels=_sent(plan, "tools"))
        )
        yield step(lambda host: await_job(host, "tools"))


@operation
def installing(plan: Plan) -> Iterator[FunctionCommand]:
    if not has_runtime(host, plan):
        yield step(lambda host: start_job(host, "runtime", plan.settings, lock=plan.lock, wheels=_sent(plan, "wheels")))


@operation
def installed(plan: Plan) -> Iterator[FunctionCommand]:
    if not has_runtime(host, plan):
        yield step(lambda host: await_job(host, "runtime"))


def has_tools(connected: Host) -> bool:
    return survey.of(connected).supervisor.get("tools") == lock_id(locks.tools())


def has_runtime(connected: Host, plan: Plan) -> bool:
    return plan.runtime in survey.of(connected).supervisor.get("runtimes", ())


def _sent(plan: Plan, part: str) -> str | None:
    return str(paths.BUNDLE / part) if plan.bundle else None
