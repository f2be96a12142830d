"""Requests that go out at once, and whose replies are read later."""

import http.client
import json
import select
import time

KEYS = [f"sk-{name}" for name in ("ann", "bo", "cy", "di", "ed")]
SETTLE_SECONDS = 0.3  # three of the door's polls


def sent(port, key=KEYS[0], path="/v1/chat/completions", header="x-api-key"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=8)
    connection.request("POST", path, b"{}", {header: key} if key else {})
    return connection


def still_waiting(connections):
    time.sleep(SETTLE_SECONDS)
    replies = select.poll()
    for connection in connections:
        replies.register(connection.sock, select.POLLIN)
    answered = dict(replies.poll(0))
    return [connection for connection in connections if connection.sock.fileno() not in answered]


def reply(connection):
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def statuses(connections):
    return [reply(connection)[0] for connection in connections]
