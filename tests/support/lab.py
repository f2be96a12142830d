"""A disposable host that a lab shares: its people, and a receiver of its alerts and heartbeats."""

import json
import ssl
import subprocess
from urllib.parse import urlsplit

import anthropic
import openai
import requests

from rehearsal import scene
from sparkwright.settings import people
from tests.support.box import BIN, Box, until

SECRET = "tok-0123456789"
RECEIVER = """
import http.server, json, sys

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with open("/run/received", "a") as log:
            print(json.dumps({"path": self.path, **json.loads(body or "{}")}), file=log)
        self.send_response(200)
        self.end_headers()

    do_GET, log_message = do_POST, lambda *_: None

http.server.HTTPServer(("127.0.0.1", 9999), Handler).serve_forever()
"""
WATCHED = {
    "spark_notify": [f"json://127.0.0.1:9999/{SECRET}"],
    "spark_heartbeat_url": f"http://127.0.0.1:9999/beat/{SECRET}",
}
ZOE = 'Zoë "Z" <b>\\n'  # it stays text in the inventory, the usage and a label
METRICS = "https://spark:9840/metrics"
HELLO = [{"role": "user", "content": "Hello"}]
SMALL = {"spark_max_model_len": 4096, "spark_speculative_tokens": 0, "spark_gate": "health,auth"}
OFF = dict.fromkeys(["spark_tls_certificate", "spark_tls_key", "spark_metrics_port", *WATCHED])


class Lab(Box):
    def __init__(self, box, authority):
        super().__init__(box.guest, box.folder)
        self.authority, self._forwarded = authority, {}
        self.configure()

    def configure(self, **settings):
        """The inventory is written afresh, but for its file of keys."""
        file = self.inventory / people.FILE
        kept = file.read_text() if file.exists() else ""
        super().configure(**settings)
        file.write_text(kept)

    def furnish(self):
        scene.place_standin(self.guest)
        self.start_receiver()

    def wipe(self):
        self.guest.down()
        self.boot()
        self.forget_ports()
        self.furnish()

    def forget_ports(self):
        self._forwarded.clear()

    def start_receiver(self):
        self.sh("cat >/run/receiver.py; touch /run/received", RECEIVER.encode())
        self.sh("systemctl is-active receiver || systemd-run --collect --unit receiver python3 /run/receiver.py")

    def received(self):
        return [json.loads(line) for line in self.sh("cat /run/received").splitlines()]

    def alerts(self):
        return [each for each in self.received() if "title" in each]

    def await_alert(self, words):
        return until(lambda: [each for each in self.alerts() if words in each["title"]], 300, every=2)[0]

    def printed(self, *arguments, status=0):
        """Standard output alone."""
        done = subprocess.run([BIN / "sparkwright", *arguments, "-i", self.inventory], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    def add(self, name):
        return json.loads(self.printed("keys", "add", name, "--json"))

    def usage(self):
        return json.loads(self.printed("usage", "--json"))[self.guest.name]

    def from_outside(self, url):
        """The same port of the guest, as this machine reaches it: through the guest's network, not its loopback."""
        parts = urlsplit(url)
        if parts.port not in self._forwarded:
            self._forwarded[parts.port] = self.guest.forward(parts.port)
        return parts._replace(netloc=f"127.0.0.1:{self._forwarded[parts.port]}").geturl()

    def post(self, url, key, session=requests, **fields):
        body = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 200, **fields}
        options = {"verify": str(self.authority.file), "timeout": 120, "stream": fields.get("stream", False)}
        return session.post(f"{url}/chat/completions", json=body, headers={"x-api-key": key}, **options)


def ask_with_both_sdks(lab, person):
    """The requests and tokens, as the client saw them."""
    url, trust = lab.from_outside(person["base_url"]), ssl.create_default_context(cafile=lab.authority.file)
    options, question = {"api_key": person["api_key"], "max_retries": 0}, {"model": person["model"], "messages": HELLO}
    client = openai.OpenAI(base_url=url, http_client=openai.DefaultHttpxClient(verify=trust), **options)
    chunks = list(client.chat.completions.create(**question, max_tokens=200, stream=True))
    assert "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices) == scene.ANSWER
    http_client = anthropic.DefaultHttpxClient(verify=trust)
    client = anthropic.Anthropic(base_url=url.removesuffix("/v1"), http_client=http_client, **options)
    message = client.messages.create(**question, max_tokens=200)
    assert message.content[-1].text == scene.ANSWER
    return {
        "requests": 2,
        "prompt_tokens": chunks[-1].usage.prompt_tokens + message.usage.input_tokens,
        "completion_tokens": chunks[-1].usage.completion_tokens + message.usage.output_tokens,
    }


def accepts_connections(lab, port):
    try:
        return requests.get(lab.from_outside(f"http://spark:{port}/health"), timeout=3).ok
    except requests.RequestException:
        return False
