"""Updates the chosen hosts one at a time, and a cluster's nodes as one."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from pyinfra.api import Host

from host.contract.decisions.judging_updates import reboots, refusals
from host.contract.updates import Plan, Update
from host.contract.wording import Say
from sparkwright import known_bad, remote
from sparkwright.deploying import lease
from sparkwright.errors import Failure
from sparkwright.inventory.target import Target
from sparkwright.remote import connections
from sparkwright.roles import base, preflight

from . import wording
from .following import follow

Nodes = Sequence[Target]  # one host, or a cluster's nodes by rank


@dataclass(frozen=True)
class Options:
    dry: bool
    firmware: bool
    now: bool
    agree: Callable[[str], bool]


def update_each(targets: Sequence[Target], options: Options) -> int:
    """The exit status."""
    status = 0
    for name, nodes in _in_turn(targets).items():
        try:
            if status and not options.dry:
                raise Failure("Left as it is, because an earlier host failed.")
            _update(nodes, options)
        except Failure as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            status = 1
    return status


def _in_turn(targets: Sequence[Target]) -> dict[str, Nodes]:
    """--limit may name only one node of a cluster, and the others still go with it."""
    chosen = {target.name: target for target in targets}
    groups = (
        [chosen.get(node.name) or replace(node, cluster=target.cluster) for node in target.cluster] or [target]
        for target in targets
    )
    return {nodes[0].name: nodes for nodes in groups}


def _update(nodes: Nodes, options: Options) -> None:
    with _connected(nodes) as hosts:
        head = remote.supervisor(hosts[0])
        update = head.latest_update()
        if update and update.is_under_way and options.dry:
            raise Failure(f"{update.by} has begun an update. Leave --dry out to follow it.")
        if update and update.phase != "ready" and not update.is_told and not options.dry:
            _narrator(nodes[0])(f"Following the update that {update.by} began at {update.at}")
        elif (update := _begin(hosts, options)) is None:
            return
        if options.now:
            head.hurry_update()
    _finish(nodes, follow(nodes[0], update, _narrator(nodes[0])))


def _begin(hosts: list[Host], options: Options) -> Update | None:
    """The head's part in the update; None if there is to be none."""
    plans = [_plan(host, options.firmware) for host in hosts]
    found = [refusals(plan, known_bad.read(), options.firmware) for plan in plans]
    if refused := [wording.refused(host.name, each) for host, each in zip(hosts, found, strict=True) if each]:
        raise Failure("\n".join(refused))
    if options.dry or not any(plan.changes or reboots(plan) for plan in plans):
        return None
    if not options.agree(f"Update {' and '.join(host.name for host in hosts)}?"):
        raise Failure("Nothing was updated.")
    roles: list[Literal["head", "worker"] | None] = ["worker"] * len(hosts)
    roles[0] = "head" if len(hosts) > 1 else None
    for host, plan, node in reversed(list(zip(hosts, plans, roles, strict=True))):  # a worker waits for its head
        update = Update(lease.holder(), "", plan.changes, plan.firmware, reboots(plan), node)
        with lease.held(host):
            remote.supervisor(host).request_update(update=update, proxy=_proxy(host))
    return update


def _plan(host: Host, with_firmware: bool) -> Plan:
    base.apt.await_turn(host, _narrator(host))
    plan = remote.supervisor(host).plan_update(proxy=_proxy(host), with_firmware=with_firmware)
    print(wording.plan(host.name, plan), flush=True)
    return plan


def _finish(nodes: Nodes, ended: Update) -> None:
    by_host, causes = {}, [ended.failure] if ended.failure else []
    for text in wording.verifications(nodes[0].name, ended):
        print(text, flush=True)
    for node in nodes:
        try:
            with connections.connected(node) as host:
                by_host[node.name] = remote.supervisor(host).latest_update() or ended
                findings = preflight.diagnose(host)
                print(f"{node.name}:", *(f"  {finding}" for finding in findings), sep="\n", flush=True)
                causes += [f"{node.name}: {finding}" for finding in findings if finding.level == "stop"]
                remote.supervisor(host).dismiss_update()
        except Failure as failure:
            causes.append(f"{node.name}: {failure}")
    if causes:
        raise Failure(wording.failed("\n".join(causes), {nodes[0].name: ended} | by_host))
    for name, update in by_host.items():
        print(wording.passed(name, update), flush=True)


@contextmanager
def _connected(nodes: Nodes) -> Iterator[list[Host]]:
    with ExitStack() as stack:
        yield [stack.enter_context(connections.connected(node)) for node in nodes]


def _proxy(host: Host) -> str | None:
    proxy = connections.target_of(host).settings.proxy
    return proxy.get_secret_value() if proxy else None


def _narrator(host: Host | Target) -> Say:
    return partial(print, f"[{host.name}]", file=sys.stderr)
