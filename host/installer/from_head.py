"""Copies a checkpoint from a cluster's head, so that it crosses the internet once."""

import time
from collections.abc import Callable
from typing import TypeVar

from host.contract.wording import Say
from host.records import cluster
from host.system import node_calls

from .download import Origin, Reporting
from .hub import HubFile, Listing

PAUSES = (1, 2, 4, 8)  # a deploy may just have restarted the head's unit
T = TypeVar("T")


def listing(say: Say, head: str, model: str, revision: str) -> Listing:
    node = node_calls.caller(cluster.link(), head)
    found = _patiently(say, lambda: node.list_checkpoint(model=model, revision=revision))
    return found["commit"], [HubFile(**file) for file in found["files"]]


def origin(say: Say, head: str, model: str, revision: str) -> Origin:
    def append_rest(target: Reporting) -> None:
        wanted = {"model": model, "revision": revision, "name": target.file.name, "start": target.tell()}
        for chunk in node_calls.chunks(cluster.link(), head, **wanted):
            target.write(chunk)
        if target.tell() < target.file.size:
            raise node_calls.Silent(f"The head, {head}, broke off. Deploy again; the copy resumes.")

    remedy = f"Remove that file on the head, {head}, and deploy again."
    return Origin("the head", remedy, lambda target: _patiently(say, lambda: append_rest(target)))


def _patiently(say: Say, attempt: Callable[[], T]) -> T:
    for pause in PAUSES:
        try:
            return attempt()
        except node_calls.Silent:
            say(f"The head does not answer. Trying again in {pause} s")
            time.sleep(pause)
    return attempt()
