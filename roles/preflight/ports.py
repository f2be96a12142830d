"""Who listens on a port, by the output of `ss`."""

import re

from sparkwright.deploying.survey import Readings


def listeners(readings: Readings, port: int) -> list[str]:
    lines = readings["listeners"].splitlines()
    return [line for line in lines if line.split()[3:] and line.split()[3].endswith(f":{port}")]


def other_holder(readings: Readings, port: int, our_pids: str) -> str | None:
    for line in listeners(readings, port):
        owners = re.findall(r'"(.*?)",pid=(\d+)', line) or [("another program", "unknown")]
        if not any(pid in our_pids.split() for _, pid in owners):
            return f"{owners[0][0]} (pid {owners[0][1]})"
    return None
