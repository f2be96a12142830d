"""One HTTP exchange, with a deadline on the whole of it and a limit on its size."""

import ipaddress
import json
import os
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import requests

from . import threads
from .outcome import READ_THE_LOG, Failed, Json, Unusable, quote

MAX_REPLY_BYTES = 32 << 20
SHORTEST_SECRET = 8  # placeholders such as "x" or "EMPTY" also occur in ordinary text


@dataclass
class Exchange:
    """A request and as much of its reply as has come. Headers are not kept: they hold the key."""

    url: str
    request: Json | None
    key: str | None = field(repr=False)
    status: int = 0
    seconds: float = 0.0
    chunks: list[tuple[float, bytes]] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"{'GET' if self.request is None else 'POST'} {urlsplit(self.url).path}"

    @property
    def text(self) -> str:
        return b"".join(chunk for _, chunk in self.chunks).decode(errors="replace")

    @property
    def safe_text(self) -> str:
        return self.hide_key(self.text)

    def hide_key(self, text: str) -> str:
        """Some servers repeat the key in their errors, which are then shown and saved."""
        return text.replace(self.key, "[key]") if self.key and len(self.key) >= SHORTEST_SECRET else text

    @property
    def complaint(self) -> str:
        """The message of an error reply, in OpenAI's shape or as it came."""
        try:
            return quote(str(json.loads(self.safe_text)["error"]["message"]), 300)
        except (ValueError, LookupError, TypeError, RecursionError):
            return quote(self.safe_text, 300)

    def record(self) -> Json:
        return {
            "url": self.url,
            "request": self.request,
            "status": self.status or None,
            "seconds": round(self.seconds, 3),
            "response": self.safe_text,
        }


def perform(exchange: Exchange, headers: dict[str, str], timeout: float) -> None:
    """Send the request and fill in its reply, or fail with the reason that none came."""
    began = time.monotonic()
    try:
        # The library's timeout is for each read, which a trickling server never trips.
        threads.start(lambda: _receive(exchange, headers, began, timeout)).result(timeout)
    except (TimeoutError, requests.Timeout):
        raise _timed_out(exchange, timeout) from None
    except (OSError, ValueError) as error:
        late = time.monotonic() - began >= timeout
        raise (_timed_out(exchange, timeout) if late else _connection_failure(exchange, error)) from None
    finally:
        exchange.seconds = time.monotonic() - began


def _receive(exchange: Exchange, headers: dict[str, str], began: float, timeout: float) -> None:
    with requests.Session() as session:
        if _is_this_machine(urlsplit(exchange.url).hostname or ""):
            session.trust_env = False
            session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        response = session.request(
            "GET" if exchange.request is None else "POST",
            exchange.url,
            json=exchange.request,
            headers=headers,
            auth=_no_netrc,
            timeout=timeout,
            stream=True,
            allow_redirects=False,  # the key must not follow one to another host
        )
        with response:
            exchange.status, size = response.status_code, 0
            for chunk in response.iter_content(1 << 16):
                elapsed, size = time.monotonic() - began, size + len(chunk)
                if elapsed > timeout:
                    raise TimeoutError
                if size > MAX_REPLY_BYTES:
                    raise Failed(
                        f"{exchange.label} sent more than {MAX_REPLY_BYTES >> 20} MiB",
                        expected="a reply within the requested max_tokens",
                        cause="the URL is not a model server, or the server ignores max_tokens",
                        remedy="check --url",
                    )
                exchange.chunks.append((elapsed, chunk))


def _no_netrc(request: Any) -> Any:
    """Without an `auth`, requests lets ~/.netrc replace the Authorization header."""
    return request


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _timed_out(exchange: Exchange, timeout: float) -> Failed:
    what = "began a reply but did not finish it" if exchange.status else "gave no reply"
    return Unusable(
        f"timed out: {exchange.label} {what} within {timeout:g} s",
        expected="a whole reply in time",
        cause="the engine hangs (/health can still say 200), is overloaded, or is slower than the time allowed",
        remedy=f"{READ_THE_LOG} and restart it; if it is only slow, raise --timeout",
    )


def _connection_failure(exchange: Exchange, error: BaseException) -> Failed:
    tls = isinstance(error, requests.exceptions.SSLError)
    while inner := error.__cause__ or error.__context__:
        error = inner
    reason = quote(getattr(error, "strerror", None) or str(error))
    if tls:
        return Unusable(
            f"TLS to {exchange.url} failed: {reason}",
            expected="a trusted certificate",
            cause="the server speaks plain HTTP, or its certificate is from a private authority",
            remedy="use http://, or name the authority's file in REQUESTS_CA_BUNDLE",
        )
    if exchange.status or isinstance(error, ConnectionResetError):
        return Unusable(
            f"the connection broke during {exchange.label}: {reason}",
            expected="a whole reply",
            cause="the server crashed or restarted, or a proxy cut a long request short",
            remedy=READ_THE_LOG,
        )
    return Unusable(
        f"cannot connect to {exchange.url}: {reason}",
        expected="a server at that address",
        cause="the server is down or still starting, or listens on another address",
        remedy="check --url and that the service runs; one bound to loopback needs an SSH tunnel",
    )
