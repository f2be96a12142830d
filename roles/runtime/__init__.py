"""Stock vLLM in its own virtual environment, installed by uv from a hash lock."""

from collections.abc import Iterator
from pathlib import Path

from pyinfra import host
from pyinfra.api import FunctionCommand, deploy, operation

from host.installer.environments import lock_id
from host.supervisor import paths
from roles.plan import Plan
from roles.steps import Supervisor, await_job, start_job, step
from sparkwright import locks


@deploy("runtime")
def begin(plan: Plan) -> None:
    tools(plan, name="uv and the hub client, pinned by hash", _sudo=True)
    installing(plan, name=f"Start installing vLLM {plan.settings.vllm_version}", _sudo=True)


@deploy("runtime")
def finish(plan: Plan) -> None:
    installed(plan, name="Wait for the install", _sudo=True)


@operation()
def tools(plan: Plan) -> Iterator[FunctionCommand]:
    lock = (locks.SHIPPED / "tools.txt").read_text("utf-8")
    if not _ready(paths.TOOLS, lock):
        yield step(lambda host: start_job(host, "tools", plan.settings, lock=lock))
        yield step(lambda host: await_job(host, "tools"))


@operation()
def installing(plan: Plan) -> Iterator[FunctionCommand]:
    if not _ready(paths.RUNTIMES / plan.runtime, plan.lock):
        yield step(lambda host: start_job(host, "runtime", plan.settings, lock=plan.lock))


@operation()
def installed(plan: Plan) -> Iterator[FunctionCommand]:
    if not _ready(paths.RUNTIMES / plan.runtime, plan.lock):
        yield step(lambda host: await_job(host, "runtime"))


def _ready(folder: Path, lock: str) -> bool:
    return bool(host.get_fact(Supervisor, "environment-ready", {"folder": str(folder), "lock_id": lock_id(lock)}))
