"""The inventory's index, proxy and hub, as the environment that pip, uv and the hub client read."""

import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from certifi import where

from sparkwright import user_files
from sparkwright.settings import Settings


def environment(settings: Settings) -> dict[str, str]:
    secrets = {
        "PIP_INDEX_URL": settings.index_url,
        "UV_DEFAULT_INDEX": settings.index_url,
        "http_proxy": settings.proxy,
        "https_proxy": settings.proxy,
        "HF_ENDPOINT": settings.hf_endpoint,
        "HF_TOKEN": settings.hf_token,
    }
    found = {name: value.get_secret_value() for name, value in secrets.items() if value}
    found |= {"no_proxy": ",".join(settings.no_proxy)} if settings.no_proxy else {}
    return found | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}


def extra_cas(settings: Settings) -> str:
    return user_files.read(settings.ca_bundle) if settings.ca_bundle else ""


def apt_proxy(settings: Settings) -> list[str]:
    proxy = settings.proxy and settings.proxy.get_secret_value()
    return [f'Acquire::{scheme}::Proxy "{proxy}";' for scheme in ("http", "https") if proxy]


@contextmanager
def on_this_machine(settings: Settings) -> Iterator[None]:
    """The hub client reads its endpoint on import, so import it inside."""
    before = dict(os.environ)
    with tempfile.NamedTemporaryFile(suffix=".pem") as cas:
        cas.write(Path(ssl.get_default_verify_paths().cafile or where()).read_bytes() + extra_cas(settings).encode())
        cas.flush()
        os.environ.update(environment(settings), SSL_CERT_FILE=cas.name, PIP_CERT=cas.name)
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)
