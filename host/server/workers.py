"""A head's calls to the workers of a release, all at once. Outside a cluster there are none, and nothing happens."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from host.contract.calls import Node
from host.contract.errors import Problem
from host.records import cluster
from host.records.releases import Release
from host.system import node_calls

T = TypeVar("T")
Call = Callable[[Node], T]
SECONDS = 10


def ask(release: Release, call: Call[T], patience: float = SECONDS) -> dict[str, T]:
    """Each worker's answer, by its address. If any fails, this raises once all have ended."""
    with meanwhile(release, call, patience) as calls:
        return {address: each.result() for address, each in calls.items()}


def tell(release: Release, call: Call[T], patience: float = SECONDS) -> dict[str, T]:
    """For what a worker that is down need not hear. It has the answers of the others."""
    answers = {}
    with meanwhile(release, call, patience) as calls:
        for address, each in calls.items():
            with suppress(Problem):
                answers[address] = each.result()
    return answers


@contextmanager
def meanwhile(release: Release, call: Call[T], patience: float) -> Iterator[dict[str, Future[T]]]:
    """The calls run beside the block, which ends when they have."""
    with ThreadPoolExecutor(len(release.workers) or 1) as pool:
        yield {each: pool.submit(call, node_calls.caller(cluster.link(), each, patience)) for each in release.workers}


def need_a_gate(release: Release) -> bool:
    return any(report.needs_a_gate for report in ask(release, lambda worker: worker.report()).values())
