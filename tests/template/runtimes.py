"""The real template engines. Each is a context manager that takes a source and yields render(variables)."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import jinja2
import minijinja
import pytest
import requests

from sparkwright.template.jinja import environment
from tests.support.programs import from_conda_forge, installed
from tests.support.vllm import free_port
from tests.template.tiny_gguf import write_model


class Refused(Exception):
    """The engine gave an error instead of a prompt."""


@contextmanager
def on_jinja2(source):
    template = environment().from_string(source)

    def render(variables):
        try:
            return template.render(variables)
        except jinja2.TemplateError as error:
            raise Refused(error) from error

    yield render


@contextmanager
def on_minijinja(source, builtin_tojson=False):
    def raise_exception(message):
        raise Refused(message)

    engine = minijinja.Environment(templates={"chat": source}, trim_blocks=True, lstrip_blocks=True, pycompat=True)
    engine.add_global("raise_exception", raise_exception)
    if not builtin_tojson:
        engine.add_filter("tojson", lambda value: json.dumps(value, ensure_ascii=False))
    yield lambda variables: engine.render_template("chat", **variables)


@contextmanager
def on_javascript(source, version):
    with pytest.MonkeyPatch.context() as patch:
        if not (shutil.which("node") and shutil.which("npm")):
            patch.setenv("PATH", str(from_conda_forge("nodejs-22", "nodejs=22")), prepend=os.pathsep)
        npm = ["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"]
        folder = installed(f"huggingface-jinja-{version}", npm, [f"@huggingface/jinja@{version}"])
        command = ["node", Path(__file__).with_name("render.cjs"), folder / "node_modules/@huggingface/jinja"]
        node = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def render(variables):
        node.stdin.write(json.dumps({"source": source, "variables": variables}).encode() + b"\n")
        node.stdin.flush()
        reply = json.loads(node.stdout.readline())
        if "error" in reply:
            raise Refused(reply["error"])
        return reply["prompt"]

    with node:
        yield render


@contextmanager
def llama_server(source, *flags):
    """Yields the URL of llama.cpp's own server, with a weightless model and `source` as its template."""
    program = from_conda_forge("llama.cpp-9222", "llama.cpp=9222=cpu*") / "llama-server"
    with tempfile.TemporaryDirectory() as temporary:
        folder, port = Path(temporary), free_port()
        write_model(str(folder / "tiny.gguf"))
        (folder / "chat.jinja").write_text(source, "utf-8")
        command = [program, "-m", "tiny.gguf", "--host", "127.0.0.1", "--port", str(port), "--offline", "--no-warmup"]
        command += ["--jinja", "--chat-template-file", "chat.jinja", "--no-prefill-assistant", *flags]
        with (folder / "log").open("w") as log:
            server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
            while not _healthy(url):
                assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.05)
            yield url
        finally:
            server.kill()
            server.wait()


def _healthy(url):
    with suppress(requests.RequestException):
        return requests.get(f"{url}/health", timeout=5).ok
    return False


def chat_request(variables):
    """The body that asks a server to render with these variables."""
    kwargs = dict(variables)
    body = {"messages": kwargs.pop("messages"), "add_generation_prompt": kwargs.pop("add_generation_prompt", False)}
    if tools := kwargs.pop("tools", None):
        body["tools"] = tools
    return body | {"chat_template_kwargs": kwargs}


@contextmanager
def on_llama_cpp(source):
    def render(variables):
        reply = requests.post(f"{url}/apply-template", json=chat_request(variables), timeout=60)
        if not reply.ok:
            raise Refused(reply.json()["error"]["message"])
        return reply.json()["prompt"]

    with llama_server(source) as url:
        yield render


RUNTIMES = {
    "jinja2": on_jinja2,
    "minijinja": on_minijinja,
    "js-0.5.13": partial(on_javascript, version="0.5.13"),
    "js-0.5.1": partial(on_javascript, version="0.5.1"),
    "llama.cpp": on_llama_cpp,
}
