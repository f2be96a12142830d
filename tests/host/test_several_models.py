"""One host serves the stand-in, a real embedder and a real reranker, behind one address. The tests run in order."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import openai
import pytest
import requests
import yaml

from checks import NAMES
from checks.pooling import cosine
from host.contract import paths
from host.contract.servers import FURTHER, MAIN, Server
from rehearsal import scene
from sparkwright.release import locks
from tests.support import pooling
from tests.support.box import until
from tests.support.lab import HELLO, SMALL, WATCHED, Lab
from tests.support.vllm import OLDEST

pytestmark = pytest.mark.faults
EMBEDDER, RERANKER, SECOND = Server("embedder"), Server("mini.reranker"), Server("second")
THREE = (MAIN, EMBEDDER, RERANKER)
CHAT, EMBED, RERANK = "stand-in-not-qwen", pooling.MODELS["embed"], pooling.MODELS["rerank"]
SMALL_SHARE = {"spark_vllm_version": OLDEST, "spark_memory_fraction": scene.settings()["spark_memory_fraction"] * 0.8}
RECIPES = {
    EMBEDDER: SMALL_SHARE | {"spark_task": "embed", "spark_model": EMBED, "spark_served_model_name": EMBED},
    RERANKER: SMALL_SHARE | {"spark_task": "rerank", "spark_model": RERANK},
    SECOND: SMALL_SHARE | SMALL | {"spark_model": "/srv/second", "spark_thinking_budget": 64},
}


class Retrieval(Lab):
    def configure(self, embedder=None, **settings):
        super().configure(**settings)
        (self.inventory / "recipes").mkdir()
        for server, recipe in (RECIPES | {EMBEDDER: RECIPES[EMBEDDER] | (embedder or {})}).items():
            (self.inventory / f"recipes/{server.name}.yml").write_text(yaml.safe_dump(recipe))

    @property
    def url(self):
        return self.from_outside("http://spark:8000")

    def send(self, route, body=None, **options):
        method, headers = (
            "POST" if body or options else "GET",
            {"x-api-key": self.key, "content-type": "application/json"},
        )
        return requests.request(method, self.url + route, json=body, headers=headers, timeout=600, **options)

    def starts(self, *servers):
        return [self.sh(f"systemctl show --value --property=InvocationID {server.unit}") for server in servers]

    def listed(self):
        return [model["id"] for model in self.send("/v1/models").json()["data"]]

    def embed(self, *texts):
        with openai.OpenAI(base_url=f"{self.url}/v1", api_key=self.key, max_retries=0) as client:
            return [each.embedding for each in client.embeddings.create(model=EMBED, input=texts).data]

    def chat(self):
        reply = self.send("/v1/chat/completions", {"model": CHAT, "messages": HELLO, "max_tokens": 200})
        assert reply.ok, reply.text
        return reply.json()["choices"][0]["message"]["content"]

    def await_all(self):
        until(
            lambda: self.sh(
                "test -e " + " -a -e ".join(str(server.ready) for server in THREE) + " && echo yes || true"
            ),
            every=2,
        )


@pytest.fixture(scope="module")
def lab(new_box, installed_disk):
    lab = Retrieval(new_box("several", [installed_disk]), None)
    lab.settings = SMALL | WATCHED | {"spark_bind": "0.0.0.0", "spark_metrics_port": 9840, "spark_thinking_budget": 16}
    lab.settings["spark_skip_checks"] = list(NAMES)  # but for the gate's
    lab.furnish()
    lab.deploy().exits(0)
    lab.key = lab.add("ann")["api_key"]
    lab.settings["spark_also_serve"] = [EMBEDDER.name, RERANKER.name]
    return lab


@contextmanager
def chatting(lab):
    """Any request that fails meanwhile fails the test."""
    done, answers = threading.Event(), []

    def chat():
        while not done.wait(2):
            answers.append(lab.chat())

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(chat)
        try:
            yield
        finally:
            done.set()
        running.result()
    assert len(answers) > 5 and set(answers) == {scene.ANSWER}


def test_servers_that_do_not_fit_together_are_refused_before_anything_changes(lab):
    too_large = {"spark_memory_fraction": 0.6}
    lab.deploy(embedder=too_large, **too_large).exits(1, "do not fit together", "nothing was changed", "They fit if")
    assert lab.status()["servers"] == {}


def test_two_servers_join_and_the_main_one_runs_on(lab):
    before = lab.starts(MAIN)
    lab.configure()
    plan = ["  The engine keeps running.", "embedder: The engine starts, and must pass health, meaning, auth", "GHSA"]
    lab.sparkwright("plan").exits(0, *plan, f"mini.reranker: Download {RERANK}")
    lab.deploy().exits(0, "embedder: meaning: pass", "mini.reranker: meaning: pass", f"as {EMBED}")
    assert lab.starts(MAIN) == before
    lab.deploy().exits(0, "Nothing was changed")
    (status,) = json.loads(lab.printed("status", "--json")).values()
    assert status["model"] == CHAT
    assert {name: (each["task"], each["verified"]) for name, each in status["servers"].items()} == {
        "main": ("chat", True),
        "embedder": ("embed", True),
        "mini.reranker": ("rerank", True),
    }


def test_langchain_embeds_reranks_and_answers_through_one_url_and_one_key(lab):
    result = pooling.langchain(f"{lab.url}/v1", lab.key, CHAT, EMBED, RERANK, "How old is our centrifuge?")
    assert all("centrifuge" in note for note in result["found"][:2])
    assert "bought in 2019" in result["best"] and result["answer"] == scene.ANSWER
    by_model = lab.usage()["ann"]["models"]
    assert by_model.keys() == {CHAT, EMBED, RERANK}
    assert all(counts["prompt_tokens"] > 0 and counts["errors"] == 0 for counts in by_model.values()), by_model


def test_the_embeddings_are_those_of_sentence_transformers(lab):
    texts = ["Hi", "The centrifuge must be balanced before each run.", "Zoë läuft. " * 30]
    cosines = list(map(cosine, lab.embed(*texts), pooling.reference_vectors(texts)))
    print(cosines)
    assert len(cosines) == len(texts) and min(cosines) > 0.999


def test_one_address_lists_all_and_gives_no_other_models_answer(lab):
    assert lab.listed() == [CHAT, EMBED, RERANK]
    assert [model["id"] for model in lab.send("/embedder/v1/models").json()["data"]] == [EMBED]
    for route in ("/v1/embeddings", "/v1/chat/completions", "/v1/rerank"):
        unknown = lab.send(route, {"model": "gpt-4o"})
        assert unknown.status_code == 404 and all(name in unknown.text for name in (CHAT, EMBED, RERANK))
        assert requests.post(lab.url + route, json={}, timeout=30).status_code == 401
    assert lab.send("/embedder/v1/embeddings", {"model": RERANK, "input": "a"}).status_code == 404
    assert lab.send("/v1/rerank", {"model": EMBED, "query": "a", "documents": ["b"]}).json()["model"] == EMBED
    page = f"{lab.from_outside('http://spark:9840')}/metrics"
    headers = {"Authorization": f"Bearer {lab.key}"}
    until(lambda: 'healthy{server="mini.reranker"} 1' in requests.get(page, headers=headers, timeout=30).text, 60)


def test_scrambled_weights_are_rolled_back_while_chat_goes_on(lab, tmp_path):
    for file in (folder := pooling.scrambled("embed", tmp_path / "model")).rglob("*.*"):
        inside = f"/srv/scrambled/{file.relative_to(folder)}"
        lab.sh(f"install -D -m 644 /dev/stdin {inside}", file.read_bytes())
    (vector,), others = lab.embed("Hello"), lab.starts(MAIN, RERANKER)
    lab.configure(embedder={"spark_model": "/srv/scrambled"})
    lab.sparkwright("plan").exits(
        0, "embedder: WARNING: the embedder's weights change", "embedder: The engine RESTARTS"
    )
    with chatting(lab):
        deploy = lab.sparkwright("deploy").says("embedder: Starting release")
        (during,) = lab.embed("Hello")  # it waits at the door
        deploy.exits(1, "Server embedder: Release", "went back", "did not rank their own answer first")
    assert cosine(during, vector) > 0.9999 and lab.starts(MAIN, RERANKER) == others
    lab.await_alert("embedder: a release was rolled back")


def test_verify_fails_when_the_vectors_have_moved_until_they_are_back(lab):
    lab.configure()
    reports = json.loads(lab.printed("verify", "--only", "health,vectors", "--json"))
    assert [len(report["checks"]) for report in reports.values()] == [1, 2, 1]
    another = "sentence-transformers/all-MiniLM-L12-v2"
    lab.deploy(embedder={"spark_model": another, "spark_served_model_name": "deeper"}).exits(0)
    assert lab.listed() == [CHAT, "deeper", RERANK]
    lab.sparkwright("verify", "--server", "embedder").exits(1, "the vectors have moved")
    lab.sparkwright("rollback", "--server", "embedder").exits(0, f"{lab.guest.name}/embedder: Release")
    assert lab.listed() == [CHAT, EMBED, RERANK] and lab.embed("Hello")
    lab.sparkwright("verify", "--server", "embedder", "--only", "vectors").exits(0, "those of the baseline")
    lab.sparkwright("backup", lab.folder / "backup").exits(0, "verifications 5")
    lab.sh(f"rm -r {EMBEDDER.verifications}")
    lab.sparkwright("restore", lab.folder / "backup").exits(0, "verifications: 3")
    lab.deploy().exits(0)


def test_the_timers_call_reaches_every_server(lab):
    def last_runs():
        status = lab.status()
        return [(each["last_verification"] or {}).get("covered") for each in (status, *status["servers"].values())]

    lab.sh(f"rm -r {EMBEDDER.verifications}")  # with a full run of today, it would not be due
    lab.sh(f"systemctl start {MAIN.verify_unit}")
    wanted = [["health", "auth"], ["health", "auth", "meaning", "vectors"], ["health", "auth", "meaning"]]
    until(lambda: last_runs() == wanted, 240, every=5)


def test_a_router_reaches_every_server(lab):
    lab.configure()
    (lab.inventory / "routers.yml").write_text(yaml.safe_dump({"routers": {"hosts": {lab.guest.name: None}}}))
    lab.sparkwright("deploy").exits(0, "The router sends requests to")
    router, headers = lab.from_outside("http://spark:8080"), {"x-api-key": lab.key}
    for route, body, model in (
        ("/v1/chat/completions", {"messages": HELLO, "max_tokens": 8}, CHAT),
        ("/v1/embeddings", {"input": "a"}, EMBED),
        ("/mini.reranker/v1/rerank", {"query": "a", "documents": ["b"]}, RERANK),
    ):
        assert requests.post(router + route, json=body, headers=headers, timeout=120).json()["model"] == model


def test_a_server_gets_its_own_runtime_and_one_that_never_served_can_be_removed(lab):
    before = lab.starts(*THREE)
    lab.configure(spark_also_serve=[*lab.settings["spark_also_serve"], "broken"])
    recipe = RECIPES[EMBEDDER] | {"spark_vllm_version": "9.9.9", "spark_served_model_name": "broken"}
    (lab.inventory / "recipes/broken.yml").write_text(yaml.safe_dump(recipe))
    (lab.inventory / "locks").mkdir()
    for architecture in locks.ARCHITECTURES:  # a few small wheels, and no vLLM among them
        (lab.inventory / "locks" / locks.name("9.9.9", architecture)).write_text(locks.tools())
    lab.sparkwright("deploy").exits(1, "wheels into", "Server broken: Release", "vllm is missing")
    assert lab.listed() == [CHAT, EMBED, RERANK]
    lab.deploy().exits(0, "broken: Stopping it, and removing it")
    assert lab.starts(*THREE) == before and len(lab.sh(f"ls {paths.RUNTIMES}").split()) == 1


def test_all_come_back_after_a_power_cut_one_at_a_time_and_the_largest_first(lab):
    lab.guest.kill()
    lab.boot()
    lab.forget_ports()
    lab.await_all()
    assert lab.chat() == scene.ANSWER and lab.embed("Hello") and lab.listed() == [CHAT, EMBED, RERANK]
    since = f"--since=@$(stat -c %W {paths.STARTS}) -o with-unit"
    log = lab.sh(f"journalctl -u 'sparkwright-vllm*' {since} | grep -E 'non-default args|startup complete'")
    assert re.findall(r"sparkwright-vllm\S*service", log) == [server.unit for server in THREE for _ in range(2)]
    lab.start_receiver()


def test_when_memory_runs_low_the_further_servers_go_first_and_come_back(lab):
    main, further = lab.starts(MAIN), lab.starts(EMBEDDER, RERANKER)
    low = "sed 's/^MemAvailable.*/MemAvailable: 200000 kB/' /proc/meminfo >/run/meminfo"
    lab.sh(f"{low}; mount --bind /run/meminfo /proc/meminfo; sleep 1; umount -l /proc/meminfo")
    assert lab.chat() == scene.ANSWER and lab.embed("Hello")
    lab.await_all()
    assert lab.starts(MAIN) == main and not set(lab.starts(EMBEDDER, RERANKER)) & set(further)
    lab.sparkwright("status", "--server", "embedder").exits(0, "of memory was left")


def test_one_server_is_stopped_and_its_log_is_its_own(lab):
    lab.sparkwright("stop", "--server", RERANKER.name).exits(0, "mini.reranker: Stopped")
    assert "has stopped" in lab.send("/v1/rerank", {"query": "a", "documents": ["b"]}).text and lab.embed("Hello")
    lab.sparkwright("status").exits(1, f"mini.reranker: {RERANK} (rerank) is NOT SERVING")
    log = lab.sparkwright("logs", "--server", "embedder").exits(0, "/v1/embeddings")
    assert "/v1/chat" not in log
    lab.sparkwright("stop", "--server", "nobody").exits(1, "There are: main, embedder, mini.reranker")
    lab.sparkwright("bench", "--server", "embedder").exits(1, "has the task embed")
    lab.sparkwright("start").exits(0, "mini.reranker: Release")


def test_a_second_chat_model_takes_a_removed_servers_place(lab):
    scene.place_standin(lab.guest, "/srv/second", answer="I am the second.")
    lab.settings["spark_also_serve"] = [EMBEDDER.name, SECOND.name]
    lab.configure()
    lab.sparkwright("plan").exits(0, "mini.reranker: STOP it")
    others = lab.starts(MAIN, EMBEDDER)
    lab.deploy().exits(0)
    assert lab.starts(MAIN, EMBEDDER) == others and lab.listed() == [CHAT, EMBED, "second"]
    assert (
        lab.sh(
            f"find {paths.CHECKPOINTS} {paths.UNITS} {paths.OPT / FURTHER} ! -type d | grep -ciE 'marco|rerank' || true"
        )
        == "0"
    )
    requests_before = lab.usage()["ann"]["requests"]
    for blanks, redirects in ((0, 0), (3 << 20, 1)):  # the door's buffer holds less than that
        body = json.dumps({"messages": HELLO, "max_tokens": 200}).replace(
            "200}", f'200{" " * blanks}, "model": "second"}}'
        )
        reply = lab.send("/v1/chat/completions", data=body)
        assert (reply.json()["choices"][0]["message"]["content"], len(reply.history)) == ("I am the second.", redirects)
    assert lab.chat() == scene.ANSWER
    until(lambda: lab.usage()["ann"]["requests"] == requests_before + 3, 10)
    load = ["--concurrency", "1", "--prompt-tokens", "64", "--output-tokens", "8", "--rounds", "1"]
    lab.sparkwright("bench", "--server", "second", *load).exits(0, "/second")


def test_uninstall_takes_every_server(lab):
    lab.sparkwright("uninstall", "--checkpoints").exits(0, "Uninstalled")
    assert lab.sh(f"ls -d {paths.OPT} {paths.VAR} {paths.RUN}* {paths.UNITS}/sparkwright* 2>/dev/null || true") == ""
