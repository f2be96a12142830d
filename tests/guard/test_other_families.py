"""The recipes of models that are not Qwen's: their parsers and repairs behind the guard, each with a stand-in."""

import json
import subprocess
from itertools import product

import pytest

from checks import cli
from sparkwright import KIT
from tests.guard.clients import APIS, ask
from tests.support.vllm import NEWEST, make_standin, runtime_python, serve

pytestmark = [pytest.mark.slow, pytest.mark.faults]
EVERY_WAY = list(product(APIS[:-1], [False, True]))
# As in Gemma's: with thinking on, the model opens its thought itself.
GEMMAS_TEMPLATE = r"""
{%- for m in messages %}{{ '<|im_start|>' + m.role + '\n' + (m.content or '') + '<|im_end|>\n' }}{% endfor %}
{{- '<|im_start|>model' }}
{%- if not enable_thinking | default(false) %}{{ '<|channel>thought\n<channel|>' }}{% endif %}
""".strip()


def give_gemmas_tags(model):
    text = (model / "tokenizer.json").read_text()
    tokenizer = json.loads(text.replace("<think>", "<|channel>").replace("</think>", "<channel|>"))
    for token in tokenizer["added_tokens"]:
        token["special"] |= "channel" in token["content"]
    (model / "tokenizer.json").write_text(json.dumps(tokenizer))
    (model / "chat_template.jinja").write_text(GEMMAS_TEMPLATE)
    return model


def statuses(server, folder, names):
    report = folder / "report.json"
    cli.main(["--url", server.url, "--api-key-file", str(server.keys_file), "--only", names, "--json", str(report)])
    return {check["status"] for check in json.loads(report.read_text())["checks"]}


def assert_thinks_and_answers(server, **options):
    """The stand-in thinks forever unless a budget ends its thought."""
    for api, stream in EVERY_WAY:
        reply = ask(server, api, "Hello", stream=stream, max_tokens=32, **options)
        assert (reply.content, "Hmm" in reply.reasoning) == ("Paris.", True), (api, stream, reply)


def test_nemotron_thinks_within_a_budget(tmp_path):
    with serve(make_standin(tmp_path), settings={"recipe": "nemotron3.5-lightning"}) as server:
        assert_thinks_and_answers(server)
        assert statuses(server, tmp_path, "budget,efforts,auth") == {"pass"}


def test_gemma_thinks_only_if_asked_and_then_within_a_budget(tmp_path):
    with serve(give_gemmas_tags(make_standin(tmp_path)), settings={"recipe": "gemma4-26b"}) as server:
        for api, stream in EVERY_WAY:
            reply = ask(server, api, "Hello", stream=stream)
            assert (reply.content, reply.reasoning) == ("Paris.", ""), (api, stream)
        assert_thinks_and_answers(server, effort="high")
        assert statuses(server, tmp_path, "budget,efforts,auth") == {"pass"}


def test_gpt_oss_answers_in_its_own_format(tmp_path):
    subprocess.run([runtime_python(NEWEST), "-m", "tests.guard.harmony_standin", tmp_path], check=True, cwd=KIT)
    with serve(tmp_path, settings={"recipe": "gpt-oss-120b"}) as server:
        for (api, stream), tools in product(EVERY_WAY, [None, "auto"]):
            assert ask(server, api, "Hello", stream=stream, tools=tools).content == "Paris", (api, stream, tools)
        assert statuses(server, tmp_path, "health,auth,apis,streaming") == {"pass"}
