"""A stream that is silent gets events which every client's idle timer counts, and which change no reply."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from host.answer_guard.replying import keep_alive
from host.answer_guard.replying.outlet import Outlet
from tests.guard.clients import APIS, ask, openai_client
from tests.guard.routes import CHAT, COMPLETIONS, INVOCATIONS, MESSAGES, RESPONSES, TOKENS, body_for, post
from tests.guard.script import ANSWER, BRIEF

SIGNS = {
    CHAT: '"delta": {}',
    INVOCATIONS: '"delta": {}',
    COMPLETIONS: '"text": ""',
    RESPONSES: '"type": "keepalive"',
    MESSAGES: '"type": "ping"',
    TOKENS: ": keep-alive",
}


def by_the_sdks_helpers(server):
    """These put a reply together from its events, and are stricter than a plain loop."""
    client, messages = openai_client(server.url, server.key), [{"role": "user", "content": BRIEF}]

    def chat():
        with client.chat.completions.stream(model=server.model, messages=messages) as stream:
            return stream.get_final_completion().choices[0].message.content.strip()

    def responses():
        with client.responses.stream(model=server.model, input=BRIEF) as stream:
            return stream.get_final_response().output_text.strip()

    return [chat, responses]


@pytest.mark.newest_in_faults
@pytest.mark.slow
def test_every_api_is_kept_alive_while_the_engine_is_silent(server):
    (core,) = (child for child in psutil.Process(server.pid).children() if "EngineCore" in child.cmdline()[0])
    clients = [lambda api=api: ask(server, api, BRIEF, stream=True).content for api in APIS]
    clients += by_the_sdks_helpers(server)
    with ThreadPoolExecutor(len(clients)) as pool:
        core.suspend()
        try:
            answers = [pool.submit(client) for client in clients]
            replies = {
                path: post(server, path, body_for(server, path, stream=True, max_tokens=2), stream=True)
                for path in SIGNS
            }
            lines = {path: reply.iter_lines(chunk_size=None, decode_unicode=True) for path, reply in replies.items()}
            signs = {path: next(line for line in lines[path] if sign in line) for path, sign in SIGNS.items()}
        finally:
            core.resume()
        assert [answer.result() for answer in answers] == [ANSWER] * len(clients)
    for path in (CHAT, COMPLETIONS, INVOCATIONS):
        empty, real = (
            json.loads(line.removeprefix("data: ")) for line in (signs[path], next(filter(None, lines[path])))
        )
        assert all(empty[name] == real[name] for name in ("id", "object", "model"))
    for reply in replies.values():
        reply.close()


def sent_by_an_outlet(content_type, *steps):
    """Each step is a body to send, or a number of seconds to be silent for."""
    bodies = []

    async def app(scope, receive, send):
        outlet.expect_prompt()
        outlet.accept_prompt()
        await send({"status": 200, "headers": [(b"content-type", content_type)]})
        for step in steps:
            if isinstance(step, bytes):
                await send({"body": step, "more_body": step != b"end"})
            else:
                await asyncio.sleep(step)

    async def record(message):
        bodies.append(message.get("body", b"head").split()[-1].decode())

    async def serve_and_linger():
        await outlet.serve(app, None)
        await asyncio.sleep(0.05)

    engine = SimpleNamespace(model_config=SimpleNamespace(served_model_name="model"))
    outlet = Outlet({"path": MESSAGES, "method": "POST"}, record, engine, SimpleNamespace(has_begun=False))
    asyncio.run(serve_and_linger())
    return " ".join(bodies)


def test_only_the_silences_of_an_open_stream_are_filled(monkeypatch):
    assert sent_by_an_outlet(b"text/event-stream", 0.02, b"word", 0.02, b"end") == "head word end"
    monkeypatch.setattr(keep_alive, "SILENCE_SECONDS", 0.005)
    filled = sent_by_an_outlet(b"text/event-stream", 0.05, b"word", 0.05, b"end", 0.05)
    assert re.fullmatch(r'head ("ping"} )+word ("ping"} )+end', filled)
    assert sent_by_an_outlet(b"application/json", 0.05, b"end") == "head end"
