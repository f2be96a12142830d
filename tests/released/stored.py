"""The files that the released kit wrote."""

import json
from pathlib import Path

from host.contract import paths
from host.system import machine

COMMIT = "639a654"
FIXTURES = Path(__file__).with_name("fixtures")


def stored(name):
    return json.loads((FIXTURES / name).read_text("utf-8"))


def with_paths_on(root, monkeypatch, status):
    """Moves today's paths onto a copy of a host's files. So a path that has changed finds nothing."""
    for name, path in list(vars(paths).items()):
        if isinstance(path, Path):
            monkeypatch.setattr(paths, name, root / path.relative_to("/"))
    monkeypatch.setattr(machine, "boot_id", lambda: "a later boot")
    monkeypatch.setattr(machine, "fingerprint", lambda: status["verdict"]["machine"])
    return root


def assert_whole(read, written, but=("format",)):
    """Each value that was written is there. Most readers check `format` and drop it."""
    expected = {name: value for name, value in written.items() if name not in but}
    assert known_part(read, expected) == expected


def broken_fields(then, now, place=""):
    """Each field of `then` that `now` lacks or has with another type. New fields are welcome."""
    if then is None:
        return []
    if type(now) is not type(then):
        return [f"{place} was {type(then).__name__} and is {type(now).__name__}"]
    broken = []
    if isinstance(then, dict):
        for name, value in then.items():
            broken += broken_fields(value, now[name], f"{place}.{name}") if name in now else [f"{place}.{name} is gone"]
    if isinstance(then, list) and then:
        if not now:
            return [f"{place} is empty"]
        for item in now:
            broken += broken_fields(then[0], item, f"{place}[]")
    return broken


def known_part(now, then):
    """`now` without the fields that were added since `then`, so that the two can be compared."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: known_part(now[name], then[name]) for name in then if name in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [known_part(item, earlier) for item, earlier in zip(now, then, strict=True)]
    return now
