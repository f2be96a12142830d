"""Puts a candidate on the host beside the running server, with the roles that a deploy uses.

Each candidate gets a connection of its own, since the roles take their settings from the connection's target.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pyinfra import logger
from pyinfra.api import Host
from pyinfra.api.deploy import add_deploy
from pyinfra.api.exceptions import PyinfraError
from pyinfra.api.operations import run_ops

from sparkwright.deploying import standing, survey
from sparkwright.deploying.deployment import Deployment
from sparkwright.deploying.steps import PROGRESS
from sparkwright.errors import BadInput, ConnectionLost, Failure
from sparkwright.inventory.target import Target
from sparkwright.remote import connections
from sparkwright.roles import checkpoint, preflight, release, runtime
from sparkwright.settings import Settings

from .search import Unsuitable


def incumbent(host: Host, target: Target) -> str:
    """The release that the inventory describes, which must be the host's last good one."""
    status = survey.status(host, target.server)
    if status is None or not survey.has_our_supervisor(host):
        raise Failure("This kit has not deployed the host. Run `sparkwright deploy` first.")
    built = release.wanted(host, preflight.judge(host, target, lambda warning: None))
    if built is None or [built.id] != status.good_releases[:1]:
        raise Failure("The host does not serve what the inventory says. See `sparkwright plan`, and deploy first.")
    if status.stopped:
        raise Failure("The server is stopped. Run `sparkwright start` first.")
    return built.id


def downloads(target: Target, settings: Settings) -> list[str]:
    with _after_preflight(target, settings) as (host, deployment):
        return [*runtime.preview(host, deployment), *checkpoint.preview(host, deployment)]


def place(target: Target, settings: Settings) -> str:
    """Installs and downloads what is missing, and returns the release's id."""
    with _after_preflight(target, settings) as (host, deployment), _showing_progress():
        host.state.check_for_changes = False
        host.state.activate_host(host)
        for role in (runtime.begin, checkpoint.begin, checkpoint.finish, runtime.finish, release.apply):
            add_deploy(host.state, role, deployment)
        try:
            run_ops(host.state, serial=True)
        except PyinfraError:
            here = standing.of(host.name)
            why, here.failure, here.last_words = here.failure, None, ""  # or they would be printed at the exit
            raise (why if isinstance(why, ConnectionLost) else Unsuitable(str(why or ""))) from None
        return release.require(release.wanted(host, deployment), deployment).id


@contextmanager
def _after_preflight(target: Target, settings: Settings) -> Iterator[tuple[Host, Deployment]]:
    target = replace(target, settings=settings)
    with connections.connected(target) as host:
        try:
            deployment = preflight.judge(host, target, lambda warning: None)
        except preflight.Refused as refusal:
            raise Unsuitable(" ".join(["Preflight refuses it.", *(each.text for each in refusal.stops)])) from None
        except BadInput as mistake:  # such as a version of vLLM that has no lock
            raise Unsuitable(f"Preflight refuses it. {mistake}") from None
        yield host, replace(deployment, beside=())


@contextmanager
def _showing_progress() -> Iterator[None]:
    """Shows the progress of the host's jobs, and none of pyinfra's own lines."""
    progress, silence = logging.StreamHandler(), logging.NullHandler()
    PROGRESS.setLevel(logging.INFO)
    PROGRESS.addHandler(progress)
    logger.addHandler(silence)
    try:
        yield
    finally:
        PROGRESS.removeHandler(progress)
        logger.removeHandler(silence)
