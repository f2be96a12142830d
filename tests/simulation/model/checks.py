"""The programs of a release that the supervisor runs: its dry run and its checks."""

import json
from contextlib import contextmanager
from types import SimpleNamespace

from .clock import TICK

GATE = ["health", "tools"]


@contextmanager
def python(box, release, _, module, *arguments):
    passed = {"dry_run": _dry_run, "checks": _checks}[module](box, release, *arguments)
    output = "sparkwright: vLLM refuses a setting" if box.stock.can_load(release) and not passed else ""
    yield SimpleNamespace(returncode=int(not passed), stdout=[], communicate=lambda timeout: (output, None))


def _dry_run(box, release, *_):
    is_unlucky = box.effect("dry run", can_fail=True)
    box.clock.wait(TICK)
    return not is_unlucky and box.stock.flaws[release.id] != "refused" and box.stock.can_load(release)


def _checks(box, release, *arguments):
    server, options = release.server, dict(zip(arguments, [*arguments[1:], None], strict=True))
    names = ["warm-up"] if "--warm-up-only" in options else options.get("--only", ",".join(GATE)).split(",")
    is_unlucky, engine = box.effect(f"check {', '.join(names)}", can_fail=True), box.engines.ready(server)
    box.clock.wait(TICK)
    tried = engine.for_checks if engine else release.id
    if is_unlucky or not engine or engine is not box.engines.generating(server):
        failed = names
    else:
        failed = ["tools"] if "tools" in names and box.stock.flaws[tried] == "mute" else []
    if names == GATE:
        box.witness.sees_a_gate(server, tried, engine, passed=not failed)
    results = [{"name": name, "status": "fail" if name in failed else "pass"} for name in names]
    results = [result | {"detail": "", "figures": {}} for result in results]
    options["--json"].write_text(json.dumps({"format": 1, "passed": not failed, "checks": results}))
    return not failed
