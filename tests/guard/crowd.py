"""Clients that hold their connections open, as a flood does."""

import json
import secrets
import socket
import time
from dataclasses import replace
from urllib.parse import urlsplit

from host.contract.usage import Counts, added
from host.records import usage
from tests.guard.clients import metric

RUNNING, WAITING = "vllm:num_requests_running", "vllm:num_requests_waiting{"


def with_another_key(server):
    key = secrets.token_urlsafe()
    with server.keys_file.open("a") as keys:
        keys.write(key + "\n")
    return replace(server, key=key)


def sent(server, path, body, receive_buffer=None):
    """A connection on which the request has gone out, and nothing has been read."""
    text = json.dumps({"model": server.model} | body)
    headers = f"Host: test\r\nx-api-key: {server.key}\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    connection = socket.socket()
    connection.settimeout(120)
    if receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    connection.connect(("127.0.0.1", urlsplit(server.url).port))
    connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{text}".encode())
    return connection


def await_engine(server, running, waiting):
    deadline = time.monotonic() + 60
    while (found := (metric(server, RUNNING), metric(server, WAITING))) != (running, waiting):
        assert time.monotonic() < deadline, f"running and waiting are {found}, not {running, waiting}"
        time.sleep(0.02)


def counted(person, requests):
    """A request is counted just after its reply has gone out."""
    deadline = time.monotonic() + 30
    while (found := added(usage.report().days.values()).get(person.name, Counts())).requests < requests:
        assert time.monotonic() < deadline, found
        time.sleep(0.02)
    assert found.requests == requests
    return found.errors, found.prompt_tokens, found.completion_tokens
