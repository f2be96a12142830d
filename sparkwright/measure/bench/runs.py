"""Makes the report of `bench`: a run for each grid on each location, and the comparisons with earlier runs."""

import sys
from collections.abc import Sequence
from functools import partial

from checks.outcome import Json
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import locations, now
from sparkwright.measure.bench import comparing, grid
from sparkwright.measure.bench.grid import Grid
from sparkwright.measure.locations import Location, Server

FORMAT = 1


def compare(first: list[Json], second: list[Json]) -> Json:
    return {"format": FORMAT, "runs": second, "comparisons": comparing.of(first, second)}


def measure(chosen: Sequence[Location], grids: Sequence[Grid], earlier: list[Json]) -> tuple[Json, int]:
    """The report and the exit status. What was measured is reported, whatever failed after it."""
    locations.interrupt_in_main()
    outcomes = [_run(location, wanted) for location in chosen for wanted in grids]
    runs, status = [run for run, _ in outcomes if run["cells"]], max(status for _, status in outcomes)
    if runs and earlier:
        try:
            return compare(earlier, runs), status
        except BadInput as error:
            print(error, file=sys.stderr)
            status = error.exit_status
    return {"format": FORMAT, "runs": runs}, status


def _run(location: Location, wanted: Grid) -> tuple[Json, int]:
    run: Json = {
        "name": location.name,
        "at": now(),
        "output_tokens": wanted.output_tokens,
        "failure": None,
        "cells": [],
        "workload": wanted.workload.identity if wanted.workload else None,
        "settings": None,
        "tool": wanted.tool,
    }
    try:
        location.visit(partial(_fill, run, wanted, location))
    except Failure as failure:
        locations.say(location, str(failure))
        return run | {"failure": str(failure)}, failure.exit_status
    return run, 0


def _fill(run: Json, wanted: Grid, location: Location, server: Server) -> None:
    run |= server.identity()
    if server.host and server.release:
        from sparkwright.measure.bench import host_settings  # it loads pyinfra, which a URL does not need

        run["settings"] = host_settings.read(server.host, server.release, server.named)
    for cell in grid.measure(wanted, location, server):
        run["cells"].append(cell)
