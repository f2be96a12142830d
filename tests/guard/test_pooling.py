"""Real embedders and rerankers behind the guard: the checks of their tasks, and what the guard does for them."""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests

from checks import cli
from host.contract.tasks import PROBES, SHARED_HEADER
from sparkwright.settings import Settings
from tests.support import pooling
from tests.support.vllm import NEWEST, OLDEST, make_standin, serve

pytestmark = pytest.mark.slow
VERSIONS = [NEWEST, pytest.param(OLDEST, marks=pytest.mark.faults)]
EMBED = "/v1/embeddings"
BOX = [
    {"server": "main", "name": "talker", "task": "chat", "context": 4096},
    {"server": "small", "name": "what it served before a rollback", "task": "embed", "context": None},
    {"server": "second", "name": "other-embedder", "task": "embed", "context": 512},
]


@contextmanager
def serving(task, model, version=NEWEST, guard=True, **more):
    settings = {"task": task, "vllm_version": version, "max_model_len": "checkpoint", "served_model_name": task}
    with serve(model, settings=settings | more, guard=guard) as server:
        yield server


@pytest.fixture(scope="module", params=VERSIONS)
def embedder(request, tmp_path_factory):
    listing = tmp_path_factory.mktemp("box") / "models.json"
    listing.write_text(json.dumps({"format": 1, "models": BOX}))
    guard = {"server": "small", "models_file": str(listing)}
    with serving("embed", pooling.checkpoint("embed"), request.param, guard) as server:
        yield server


def post(server, route, shared=False, **body):
    headers = {"x-api-key": server.key} | ({SHARED_HEADER: "1"} if shared else {})
    return requests.post(server.url + route, json=body, headers=headers, allow_redirects=False, timeout=120)


def run_checks(server, folder, *flags):
    report = folder / "report.json"
    target = ["--url", server.url, "--api-key-file", str(server.keys_file), "--task", server.model]
    cli.main([*target, "--json", str(report), *map(str, flags)])
    found = json.loads(report.read_text())
    return {check["name"]: check for check in filter(None, [found.get("warm_up"), *found["checks"]])}


def statuses(checks):
    return {name: check["status"] for name, check in checks.items()}


def counted(server):
    tallies = [json.loads(path.read_text()) for path in server.notes.glob("usage-*.json")]
    assert {tally["model"] for tally in tallies} == {server.model}
    sums = [counts for tally in tallies for counts in tally["names"].values()]
    return [sum(counts[name] for counts in sums) for name in ("requests", "errors", "prompt_tokens")]


def test_an_embedder_passes_its_checks_and_keeps_its_vectors(embedder, tmp_path):
    first = run_checks(embedder, tmp_path, "--warm-up")
    assert statuses(first) == dict.fromkeys(["warm_up", "health", "auth", "meaning", "vectors"], "pass"), first
    baseline = (tmp_path / "report.json").rename(tmp_path / "baseline.json")
    again = run_checks(embedder, tmp_path, "--only", "vectors", "--baseline", baseline)["vectors"]
    assert again["status"] == "pass" and again["figures"]["least_cosine"] > 0.9999

    earlier = json.loads(baseline.read_text())
    earlier["checks"][-1]["figures"]["vectors"].reverse()
    baseline.write_text(json.dumps(earlier))
    assert (
        "have moved" in run_checks(embedder, tmp_path, "--only", "vectors", "--baseline", baseline)["vectors"]["detail"]
    )


def test_tokens_are_counted_and_a_redirect_is_not(embedder):
    route, probe = PROBES["embed"]
    assert post(embedder, route, **probe).ok
    time.sleep(0.2)  # a request is counted just after its reply
    requests_before, errors, tokens = counted(embedder)
    usage = post(embedder, EMBED, input=["one text", "and another"]).json()["usage"]
    post(embedder, EMBED, shared=True, model="other-embedder", input="a")
    post(embedder, EMBED, input="word " * 999)
    time.sleep(0.2)
    assert counted(embedder) == [requests_before + 2, errors + 1, tokens + usage["prompt_tokens"]]


def test_no_request_gets_another_models_answer(embedder):
    unknown = post(embedder, EMBED, model="text-embedding-3-small", input="a")  # vLLM itself would answer
    assert unknown.status_code == 404 and "There are: `embed` for /v1/embeddings." in unknown.text
    assert post(embedder, EMBED, model="other-embedder", input="a").status_code == 404  # at /small/v1

    elsewhere = post(embedder, EMBED + "?a=b", shared=True, input="a" * (9 << 20), model="other-embedder")
    assert (elsewhere.status_code, elsewhere.headers["location"]) == (307, "/second/v1/embeddings?a=b")
    unnamed = post(embedder, "/v1/chat/completions", shared=True, messages=[])
    assert unnamed.headers["location"] == "/main/v1/chat/completions"
    assert post(embedder, f"/second{EMBED}", shared=True, model="other-embedder").status_code == 404  # or it loops
    assert post(embedder, EMBED, shared=True, input="a").ok
    for model in ("nobody", "talker", 5, ["embed"]):
        refused = post(embedder, EMBED, shared=True, model=model, input="a")
        assert refused.status_code == 404 and "`talker` for chat, `embed` for /v1/embeddings, `other" in refused.text


def test_the_shared_address_lists_every_model_to_those_with_a_key(embedder):
    def listed(headers):
        reply = requests.get(f"{embedder.url}/v1/models", headers=headers, timeout=30)
        return {each["id"]: each["max_model_len"] for each in reply.json()["data"]} if reply.ok else reply.status_code

    key = {"x-api-key": embedder.key}
    assert list(listed(key | {SHARED_HEADER: "1"}).items()) == [
        ("talker", 4096),
        ("embed", 256),
        ("other-embedder", 512),
    ]
    assert (listed(key), listed({SHARED_HEADER: "1"})) == ({"embed": 256}, 401)


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        (EMBED, {"input": [[9906, 1917]]}, "check_embedding_ctx_length=False"),
        (EMBED, {"input": ["a"] * 1025}, "limit is 1,024"),
        (EMBED, {"input": "a", "padding": "max_length"}, "`padding`"),
        (EMBED, {"input": "a", "cache_salt": "s" * 2000}, "cache_salt"),
        (EMBED, {"input": ["a", "word " * 300]}, "context"),
        (EMBED, {"input": []}, ""),
        (EMBED, {"input": "a", "dimensions": 0}, ""),
        ("/pooling", {"input": [101, 30522]}, "vocabulary"),
        ("/pooling", {"input": [101, -1]}, ""),
        ("/v1/rerank", {"model": "embed", "query": "q" * 9000, "documents": ["a"] * 1000}, "characters to read"),
    ],
)
def test_a_bad_request_is_refused_and_the_engine_lives(embedder, route, body, words):
    refused = post(embedder, route, **body)
    assert refused.status_code == 400 and words in refused.text, refused.text
    assert post(embedder, EMBED, input="a").ok


def test_a_running_batch_is_listed_and_can_be_cut(embedder):
    embedder.keys_file.with_name("checks-key").write_text("for-the-checks\n")
    checks = {"x-api-key": "for-the-checks"}
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(post, embedder, EMBED, input=["word " * 250] * 1000)
        while not requests.get(f"{embedder.url}/sparkwright/replies", headers=checks, timeout=60).json():
            assert not batch.done(), batch.result().text[:300]
        requests.post(f"{embedder.url}/sparkwright/cut", headers=checks, timeout=60)
        assert batch.result().status_code == 503


@pytest.mark.faults
@pytest.mark.parametrize("version", [NEWEST, OLDEST])
def test_a_reranker_passes_its_checks(version, tmp_path):
    with serving("rerank", pooling.checkpoint("rerank"), version) as server:
        checks = run_checks(server, tmp_path, "--warm-up")
        assert statuses(checks) == dict.fromkeys(["warm_up", "health", "auth", "meaning"], "pass"), checks
        route, probe = PROBES["rerank"]
        as_coheres_client = {"max_tokens_per_doc": None, "top_n": None}
        assert post(server, route, model="rerank", **probe, **as_coheres_client).ok and counted(server)[2] > 0


@pytest.mark.faults
@pytest.mark.parametrize("task", pooling.MODELS)
def test_scrambled_weights_answer_200_and_fail_by_meaning(task, tmp_path):
    with serving(task, pooling.scrambled(task, tmp_path / "model")) as server:
        checks = run_checks(server, tmp_path, "--only", "health,meaning")
    assert statuses(checks) == {"health": "pass", "meaning": "fail"}
    assert "did not rank their own answer first" in checks["meaning"]["detail"]


@pytest.mark.faults
def test_the_qwen3_recipes_flags_serve_a_model_of_that_architecture(tmp_path):
    model = make_standin(tmp_path / "model")
    recipe = {"recipe": "qwen3-embedding", "max_model_len": 4096}
    with serving("embed", model, **recipe) as server:
        whole, short = (post(server, EMBED, input="a", dimensions=size).json()["data"][0] for size in (None, 8))
        assert len(short["embedding"]) == 8 and math.hypot(*whole["embedding"]) == pytest.approx(1, abs=0.01)

    # The stand-in reads bytes, so it has no token for a whole word.
    flags = [each.replace('"no","yes"', '"n","y"') for each in Settings(recipe="qwen3-reranker").extra_args]
    with serving("rerank", model, **recipe | {"recipe": "qwen3-reranker", "extra_args": flags}) as server:
        reply = post(server, "/v1/rerank", query="Q", documents=["D"], instruction="I").json()
        tokens = post(server, "/tokenize", prompt=RERANKERS_PROMPT, add_special_tokens=False).json()["count"]
    assert reply["usage"]["total_tokens"] == tokens and 0 <= reply["results"][0]["relevance_score"] <= 1


RERANKERS_PROMPT = (
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the Instruct "
    'provided. Note that the answer can only be "yes" or "no".<|im_end|>\n<|im_start|>user\n'
    "<Instruct>: I\n<Query>: Q\n<Document>: D<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
)
