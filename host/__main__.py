"""The program on the host, `supervisor.pyz COMMAND`. Units and the controller call it; users call `sparkwright`.

Commands that the controller calls take their arguments as a JSON object on standard input, which keeps secrets
out of the process list, and answer in JSON.
"""

import json
import os
import sys
from collections.abc import Callable

from host.installer import jobs
from host.supervisor import (
    activation,
    cluster,
    engine,
    logs,
    peer,
    prune,
    release,
    routing,
    sentinel,
    start,
    status,
    verification,
)
from host.supervisor.errors import Problem
from host.survey import survey

FOR_UNITS: dict[str, Callable[..., None]] = {
    "before-start": start.before,
    "serve": start.become_server,
    "run-in": start.run_in,
    "after-stop": start.after,
    "activate": activation.run,
    "sentinel": sentinel.run,
    "verify": verification.run,
    "cluster": cluster.run,
    "job": jobs.run,
}
FOR_CONTROLLER: dict[str, Callable[..., object]] = {
    "status": status.status,
    "survey": survey,
    "describe-release": release.describe,
    "first-key": engine.first_key,
    "trust-routers": routing.trust,
    "pair": peer.pair,
    "logs": logs.read,
    "start-job": jobs.start,
    "watch-job": jobs.watch,
    "stage": release.stage,
    "request-activation": activation.request,
    "watch-activation": lambda seen: activation.progress.watch(seen, activation.result),
    "request-verification": verification.request,
    "watch-verification": lambda seen: verification.progress.watch(seen, verification.result),
    "distrust": lambda why: release.distrust(release.current_id(), why),
    "stop": start.stop_by_hand,
    "prune": prune.prune,
}


def main() -> None:
    os.umask(0o022)  # sudo keeps the user's own, and the service must read what we write
    command, *arguments = sys.argv[1:] or [""]
    try:
        if command in FOR_UNITS:
            FOR_UNITS[command](*arguments)
        elif command in FOR_CONTROLLER:
            json.dump(FOR_CONTROLLER[command](**json.load(sys.stdin)), sys.stdout)
        else:
            sys.exit(__doc__)
    except (Problem, OSError) as problem:
        sys.exit(f"sparkwright: {problem}")


if __name__ == "__main__":
    main()
