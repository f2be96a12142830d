"""Takes each host to a server that is proven to answer: `pyinfra inventory deploy.py`."""

from pyinfra import host

from sparkwright import roles

target = roles.target_of(host)

if deployment := roles.preflight.admit(target):
    roles.base.take_lease()
    roles.vaults.apply(deployment)
    roles.link.apply(deployment)
    roles.bundle.send(deployment)
    roles.base.apply(deployment)

    # The slow work runs side by side on the host, beside any server that is already there.
    roles.runtime.begin(deployment)
    roles.checkpoint.begin(deployment)
    roles.base.toolchains(deployment)
    roles.keys.apply(deployment)
    roles.https.apply(deployment)
    roles.alerts.apply(deployment)
    roles.metrics.apply(deployment)
    roles.clock.apply(deployment)
    roles.checkpoint.finish(deployment)
    roles.runtime.finish(deployment)
    roles.bundle.clear(deployment)

    roles.own.apply()
    roles.release.apply(deployment)
    roles.service.apply(deployment)
    roles.verify.apply(deployment)

roles.router.apply(target)
