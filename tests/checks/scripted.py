"""An HTTP server that misbehaves to order, to show that a check fails on each kind of bad reply."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODELS = {"data": [{"id": "scripted"}]}


class Handler(BaseHTTPRequestHandler):
    """A script gets this object. It returns a body, a (status, body), or None after writing for itself."""

    def do_GET(self):
        name = self.path.rpartition("/")[2]
        page = ({"models": MODELS} | self.server.pages).get(name, (404, "no such page"))
        self.reply(page() if callable(page) else page)

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer
        with suppress(ConnectionError):
            self.reply(answer(self) if callable(answer) else answer)

    def reply(self, answer):
        if answer is not None:
            status, body = answer if isinstance(answer, tuple) else (200, answer)
            self.send_response(status)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def scripted_server():
    with Server(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def completion(content="Paris.", finish="stop", reasoning=None, prompt_tokens=10, **message):
    return {
        "choices": [{"message": {"content": content, "reasoning": reasoning, **message}, "finish_reason": finish}],
        "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 26000},
    }


def stream(*events):
    return "".join(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events)


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}
