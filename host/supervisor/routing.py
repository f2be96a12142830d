"""This host behind a router: the routers' keys, and whether they may send it requests."""

import hashlib
import re
import shutil
import time

from . import engine, paths, store
from .release import Release

TAG = " # from a router; each deploy rewrites this line"
NOTICE_SECONDS = 2  # routers ask twice a second
DRAIN_SECONDS = 1200
AT_WORK = re.compile(r"^vllm:num_requests_(?:running|waiting)\b.* ([\d.]+)$", re.MULTILINE)


def key_id(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:12]


def key_ids() -> list[str]:
    return sorted(key_id(line.removesuffix(TAG)) for line in _lines() if line.endswith(TAG))


def trust(keys: list[str], only_these: bool) -> None:
    kept = [line for line in _lines() if not (only_these and line.endswith(TAG))]
    lines = dict.fromkeys([*kept, *(key + TAG for key in keys)])
    draft = paths.KEYS.with_name(".api-keys.new")
    draft.touch(0o640)
    shutil.chown(draft, group=paths.USER)
    draft.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    store.flush(draft)
    draft.replace(paths.KEYS)


def admit() -> None:
    """Returns once the routers know, since the next host of a rolling upgrade is about to withdraw."""
    if not paths.READY.exists():
        paths.READY.touch()
        _let_routers_notice()


def withdraw() -> None:
    if paths.READY.exists():
        paths.READY.unlink(missing_ok=True)
        _let_routers_notice()


def await_idle(served: Release) -> None:
    """Behind a router nothing new arrives, so even a long thought can end. vLLM's own drain would cut it."""
    deadline = time.monotonic() + DRAIN_SECONDS
    while key_ids() and time.monotonic() < deadline:
        if not any(map(float, AT_WORK.findall(engine.request(served, "/metrics", timeout=10)[1]))):
            return
        time.sleep(0.5)


def _let_routers_notice() -> None:
    if key_ids():
        time.sleep(NOTICE_SECONDS)


def _lines() -> list[str]:
    return paths.KEYS.read_text("utf-8-sig", "replace").splitlines() if paths.KEYS.exists() else []
