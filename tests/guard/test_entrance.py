import http.client
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import anthropic
import openai
import pytest
import requests

from tests.guard.clients import APIS, anthropic_client, ask, call, chat, openai_client
from tests.guard.images import picture_server, with_image
from tests.guard.script import ANSWER, BRIEF

pytestmark = [pytest.mark.slow, pytest.mark.newest]
LIMIT = 64 << 20


def status(server, key):
    return requests.get(f"{server.url}/v1/models", headers={"x-api-key": key}, timeout=60).status_code


@pytest.fixture
def keys_file(server):
    yield server.keys_file
    server.keys_file.write_text(f"{server.key}\n")


def test_every_route_of_the_live_app_but_health_needs_a_key(server):
    logged = re.findall(r"Route: (\S+), Methods: (.+)", server.log.read_text())
    routes = {(method, path) for path, methods in logged for method in methods.split(", ")}
    described = call(server, "GET", "/openapi.json").json()["paths"]
    routes |= {(method.upper(), path) for path, methods in described.items() for method in methods}
    assert {("POST", "/invocations"), ("POST", "/tokenize"), ("GET", "/metrics"), ("GET", "/docs")} <= routes
    routes |= {("POST", "/added/in/a/later/vllm"), ("POST", "/health"), ("GET", "/healthz"), ("OPTIONS", "/metrics")}
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"x-api-key": server.key[:-1]}, {"x-api-key": ""}):
        replies = {
            route: requests.request(route[0], server.url + route[1], headers=headers, timeout=60) for route in routes
        }
        assert {route for route, reply in replies.items() if reply.status_code != 401} == {("GET", "/health")}


def test_ready_needs_a_key_and_the_supervisors_word(server):
    assert call(server, "GET", "/ready").status_code == 503
    server.keys_file.with_name("ready").touch()
    assert call(server, "GET", "/ready").status_code == 200
    assert requests.get(f"{server.url}/ready", timeout=60).status_code == 401


def test_a_websocket_needs_a_key(server):
    headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    headers["Sec-WebSocket-Key"] = "c3Bhcmt3cmlnaHQgdGVzdA=="
    assert requests.get(f"{server.url}/health", headers=headers, timeout=60).status_code == 403


def test_a_browsers_preflight_is_answered_without_reaching_the_route(server):
    headers = {"Origin": "http://localhost", "Access-Control-Request-Method": "GET"}
    reply = requests.options(f"{server.url}/metrics", headers=headers, timeout=60)
    assert (reply.status_code, reply.text) == (200, "OK")


def test_both_official_clients_are_told_about_a_wrong_key(server):
    with pytest.raises(openai.AuthenticationError, match="valid API key"):
        openai_client(server.url, "wrong").models.list()
    with pytest.raises(anthropic.AuthenticationError, match="valid API key"):
        anthropic_client(server.url, "wrong").messages.create(model=server.model, messages=[], max_tokens=1)


def test_a_key_is_rotated_with_no_failed_request(server, keys_file):
    done = threading.Event()
    in_use = [server.key]

    def keep_asking():
        statuses = []
        while not done.is_set():
            with turn:
                statuses.append(status(server, in_use[0]))
            done.wait(0.001)
        return statuses

    turn = threading.Lock()
    with ThreadPoolExecutor() as pool:
        client = pool.submit(keep_asking)
        for number in range(20):
            old, new = in_use[0], f"key-{number}"
            keys_file.write_text(f"{old}\n{new}\n")
            with turn:
                in_use[0] = new
            keys_file.write_text(f"{new}\n")
            done.wait(0.02)
        done.set()
    assert set(client.result()) == {200}
    assert (status(server, old), status(server, new)) == (401, 200)


def test_without_a_keys_file_nobody_gets_in_and_the_log_says_why(server, keys_file):
    keys_file.unlink()
    assert status(server, server.key) == 401
    log = server.log.read_text()
    assert f"{keys_file} cannot be read" in log
    assert server.key not in log


def test_a_body_over_the_limit_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    connection.request("POST", "/v1/messages", headers={"x-api-key": server.key, "Content-Length": str(LIMIT + 1)})
    reply = connection.getresponse()
    assert reply.status == 413
    assert f"{LIMIT:,} bytes" in reply.read().decode()
    connection.close()


def test_a_chunked_body_over_the_limit_is_refused(server):
    assert call(server, "POST", "/tokenize", data=(b" " * (1 << 20) for _ in range(65))).status_code == 413


def test_a_body_at_the_limit_is_served(server):
    body = f'{{"messages": [{{"role": "user", "content": "{BRIEF}"}}]}}'.ljust(LIMIT)
    reply = call(server, "POST", "/v1/chat/completions", data=body, headers={"Content-Type": "application/json"})
    assert ANSWER in reply.text


@pytest.mark.parametrize("body", [b"", b"{", b"\xff", b"[" * 100_000], ids=range(4))
def test_a_malformed_body_gets_vllms_own_refusal(server, body):
    reply = call(server, "POST", "/v1/chat/completions", data=body, headers={"Content-Type": "application/json"})
    assert reply.status_code == 400


@pytest.mark.parametrize("api", APIS)
def test_no_media_url_is_fetched(server, api):
    error = anthropic.BadRequestError if api == "messages" else openai.BadRequestError
    with picture_server() as (port, fetched), pytest.raises(error, match="data: URL"):
        ask(server, api, with_image("Hello", f"http://127.0.0.1:{port}/cat.png", api))
    assert fetched == []


def test_no_local_file_is_read(server):
    assert "Cannot load local files" in chat(server, with_image("Hello", server.log.as_uri())).text
