"""The keys file of this host's server."""

import shutil

from host.contract import keys as key_file
from host.contract import paths
from host.contract.manifest import id_of

from . import store


def first() -> str:
    return next(iter(key_file.parse(_text())), "")


def router_ids() -> list[str]:
    return sorted(map(id_of, key_file.of_routers(_text())))


def trust_routers(keys: list[str], only_these: bool) -> None:
    draft = paths.KEYS.with_name(".api-keys.new")
    draft.touch(0o640)
    shutil.chown(draft, group=paths.USER)
    draft.write_text(key_file.with_routers(_text(), keys, only_these), "utf-8")
    store.flush(draft)
    draft.replace(paths.KEYS)


def _text() -> str:
    return paths.KEYS.read_text("utf-8-sig", "replace") if paths.KEYS.exists() else ""
