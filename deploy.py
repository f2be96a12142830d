"""Takes each host to a server that is proven to answer: `pyinfra inventory deploy.py`."""

from pyinfra import host

from roles import base, checkpoint, preflight, release, runtime, service, verify
from sparkwright.connections import target_of

target = target_of(host)

if plan := preflight.admit(target):
    base.apply(plan)

    # The slow work runs side by side on the host, beside any server that is already there.
    runtime.begin(plan)
    checkpoint.apply(plan)
    runtime.finish(plan)

    release.apply(plan)
    service.apply()
    verify.apply(plan)
