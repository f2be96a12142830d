"""Takes each host to a server that is proven to answer: `pyinfra inventory deploy.py`."""

from pyinfra import host

from sparkwright.roles import base, bundle, checkpoint, preflight, release, router, runtime, service, target_of, verify

target = target_of(host)

if plan := preflight.admit(target):
    base.lock()
    bundle.send(plan)
    base.apply(plan)

    # The slow work runs side by side on the host, beside any server that is already there.
    runtime.begin(plan)
    checkpoint.begin(plan)
    base.toolchains(plan)
    checkpoint.finish(plan)
    runtime.finish(plan)
    bundle.clear(plan)

    release.apply(plan)
    service.apply(plan)
    verify.apply(plan)

router.apply(target)
