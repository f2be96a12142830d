"""The program on the host, `supervisor.pyz COMMAND`. Units and the controller call it; users call `sparkwright`.

The controller's calls take their arguments as JSON on standard input, which keeps secrets out of the process list.
`--server=NAME` before the command names a server other than the main one.
"""

import json
import os
import sys
from collections.abc import Callable

from host.answers import Answers
from host.box import activity, alerts, metrics, sentinel, updating
from host.contract import wire
from host.contract.calls import Supervisor
from host.contract.errors import Problem, worded
from host.contract.servers import MAIN, Server
from host.installer import jobs
from host.records import usage
from host.server import draining, start
from host.supervisor import activation, cluster, crashes, verification


def after_stop(server: Server) -> None:
    try:
        crashes.after_stop(server)
    finally:
        usage.collect(ended=server)


FOR_A_SERVERS_UNITS: dict[str, Callable[[Server], None]] = {
    "before-start": start.before,
    "serve": start.become_server,
    "before-stop": draining.before_stop,
    "after-stop": after_stop,
    "activate": activation.run,
    "verify": verification.run,
    "after-verify": verification.forget_request,
}
FOR_OTHER_UNITS: dict[str, Callable[..., None]] = {
    "run-in": start.run_in,
    "sentinel": sentinel.run,
    "cluster": cluster.run,
    "job": jobs.run,
    "alerts": alerts.run,
    "notify": alerts.receivers.notify,
    "metrics": metrics.run,
    "update": updating.run,
    "top": activity.run,  # for the controller, which follows its output
}


def main() -> None:
    os.umask(0o022)  # sudo keeps the user's own, and the service must read what we write
    words, server = sys.argv[1:], MAIN
    if words and words[0].startswith("--server="):
        server = Server(words.pop(0).partition("=")[2] or MAIN.name)  # the main server's units have no instance name
    command, *arguments = words or [""]
    method = command.replace("-", "_")
    try:
        if command in FOR_A_SERVERS_UNITS:
            FOR_A_SERVERS_UNITS[command](server)
        elif command in FOR_OTHER_UNITS:
            FOR_OTHER_UNITS[command](*arguments)
        elif method in vars(Supervisor):
            answers: Supervisor = Answers(server)
            print(wire.dump(wire.answer(Supervisor, answers, method, json.load(sys.stdin))))
        else:
            sys.exit(__doc__)
    except (Problem, OSError) as problem:
        sys.exit(f"sparkwright: {worded(problem)}")


if __name__ == "__main__":
    main()
