"""The program on the host, `supervisor.pyz COMMAND`. Units and the controller call it; users call `sparkwright`.

The controller's calls take their arguments as JSON on standard input, which keeps secrets out of the process list.
"""

import json
import os
import sys
from collections.abc import Callable

from host.contract import wire
from host.contract.calls import Supervisor
from host.contract.errors import Problem, worded
from host.installer import jobs
from host.records import usage
from host.server import start
from host.supervisor import activation, alerts, answers, cluster, crashes, metrics, sentinel, verification


def after_stop() -> None:
    try:
        crashes.after_stop()
    finally:
        usage.collect(engine_has_ended=True)


FOR_CONTROLLER: Supervisor = answers
FOR_UNITS: dict[str, Callable[..., None]] = {
    "before-start": start.before,
    "serve": start.become_server,
    "run-in": start.run_in,
    "after-stop": after_stop,
    "activate": activation.run,
    "sentinel": sentinel.run,
    "verify": verification.run,
    "cluster": cluster.run,
    "job": jobs.run,
    "alerts": alerts.run,
    "notify": alerts.receivers.notify,
    "metrics": metrics.run,
}


def main() -> None:
    os.umask(0o022)  # sudo keeps the user's own, and the service must read what we write
    command, *arguments = sys.argv[1:] or [""]
    method = command.replace("-", "_")
    try:
        if command in FOR_UNITS:
            FOR_UNITS[command](*arguments)
        elif method in vars(Supervisor):
            print(wire.dump(wire.answer(Supervisor, FOR_CONTROLLER, method, json.load(sys.stdin))))
        else:
            sys.exit(__doc__)
    except (Problem, OSError) as problem:
        sys.exit(f"sparkwright: {worded(problem)}")


if __name__ == "__main__":
    main()
