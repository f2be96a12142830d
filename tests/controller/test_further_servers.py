"""Several servers on one host, as far as the controller decides: their settings, releases, bundles and setups."""

import json
from itertools import pairwise

import pytest

from host.contract import manifest as release_manifest
from host.contract.manifest import Checkpoint
from host.contract.memory import GIB
from host.contract.replies import Usage
from host.contract.servers import MAIN, Server
from host.contract.usage import Counts, by_model
from roles.preflight import resources
from sparkwright import inventory, release
from sparkwright.clients import setups
from sparkwright.deploying import survey
from sparkwright.deploying.deployment import make_deployment
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose
from sparkwright.release import serve
from sparkwright.reports import usage_text
from sparkwright.settings import Settings
from sparkwright.tune import recipe as tuned
from tests.support.inventories import write

EMBEDDER, RERANKER, SECOND = Server("qwen3-embedding"), Server("qwen3-reranker"), Server("qwen3.6-35b")
BOTH = "spark_also_serve: [qwen3-embedding, qwen3-reranker]"
WEIGHTS = Checkpoint("m", None, "/m", {}, GIB)


@pytest.fixture
def load(tmp_path):
    def write_and_load(variables, purpose=Purpose.DEPLOY, **recipes):
        files = {"hosts.yml": "sparks: {hosts: {one: }}", "group_vars/all.yml": variables}
        write(tmp_path, files | {f"recipes/{name}.yml": text for name, text in recipes.items()})
        return inventory.load(tmp_path, purpose=purpose)[0]

    return write_and_load


def built(target, server):
    return release.build(target.servers[server], "a", WEIGHTS, server=server)


def test_a_further_server_has_the_boxs_settings_and_none_of_the_main_models(load):
    target = load(
        f"{BOTH}\nspark_max_model_len: 1000\nspark_extra_args: --seed 1\nspark_port: 9000\nspark_platform: cpu"
    )
    assert list(target.servers) == [MAIN, EMBEDDER, RERANKER]
    embedder = target.servers[EMBEDDER]
    assert (embedder.task, embedder.max_model_len, embedder.port, embedder.platform) == ("embed", 32768, 9000, "cpu")
    assert "--seed" not in embedder.extra_args and embedder.gate == ("health", "meaning", "auth")


def test_adding_or_changing_one_server_changes_no_others_release(load):
    alone, three = load(""), load(BOTH)
    changed = load(BOTH, **{"qwen3-embedding": "builds_on: qwen3-embedding\nspark_max_num_seqs: 8"})
    assert built(alone, MAIN).id == built(three, MAIN).id == built(changed, MAIN).id
    assert built(three, RERANKER).id == built(changed, RERANKER).id
    assert built(three, EMBEDDER).id != built(changed, EMBEDDER).id


def test_a_further_release_has_its_own_ready_file_and_a_fixed_cache(load):
    target = load("spark_also_serve: qwen3.6-35b")
    assert json.loads(built(target, SECOND).files["guard.json"])["ready_file"] == str(SECOND.ready)
    assert [built(target, each).manifest.memory.has_a_fixed_cache for each in (MAIN, SECOND)] == [False, True]


@pytest.mark.parametrize("below", [{}, {"recipe": "plain"}])
def test_the_task_alone_makes_an_embedder_of_any_recipe(below):
    settings = Settings(**below, task="Embed", model="me/embedder")
    flags = dict(pairwise([*serve.arguments(settings, "/m"), None]))
    assert (flags["--runner"], flags["--convert"], settings.gate[1]) == ("pooling", "embed", "meaning")
    assert not flags.keys() & {"--chat-template", "--max-model-len", "--kv-cache-dtype", "--enable-chunked-prefill"}
    assert release_manifest.TEMPLATE not in release.build(settings, "a", WEIGHTS).files
    assert Settings(**below, task="embed", model="me/embedder", memory_fraction=0.2).memory_fraction == 0.2


@pytest.mark.parametrize(
    ("names", "recipes", "words"),
    [
        ("[qwen3-embeding]", {}, "all.yml:1: spark_also_serve: no such recipe"),
        ("[qwen3-embedding, qwen3-embedding.yml]", {}, "name each recipe once"),
        ("['a b']", {"a b": "spark_model: a/b"}, "letters, digits"),
        ("['../x']", {}, "letters, digits"),
        ('["a\\nb"]', {}, "letters, digits"),
        ("['a%i']", {}, "letters, digits"),
        ("[v1]", {"v1": "spark_model: a/b"}, "Rename that recipe"),
        ("[main]", {"main": "spark_model: a/b"}, "Rename that recipe"),
        ("[plain]", {}, "plain names no model"),
        ("[qwen3.8-fast]", {}, "both known as unsloth/Qwen3.8-27B-NVFP4"),
        ("[mine]", {"mine": "spark_model: a/b\nspark_port: 9000"}, "mine.yml:2: spark_port: all servers"),
        ("[mine]", {"mine": "spark_model: a/b\nspark_task: translate"}, "mine.yml:2: spark_task"),
        ("[mine]", {"mine": "spark_model: a/b\nspark_task: embed\nspark_gate: tools"}, "mine.yml:3: spark_gate"),
        ("[mine]", {"mine": "spark_also_serve: [plain]"}, "mine.yml:1: spark_also_serve"),
        ("[qwen3-embedding]\nspark_cluster: pair", {}, "a cluster serves one model"),
    ],
)
def test_a_mistake_is_named_and_does_not_hold_up_a_rescue(load, names, recipes, words):
    with pytest.raises(BadInput) as refusal:
        load(f"spark_also_serve: {names}", **recipes)
    assert words in str(refusal.value)
    assert list(load(f"spark_also_serve: {names}", Purpose.RESCUE, **recipes).servers) == [MAIN]


def memory_finding(target):
    readings = survey.parse(f"@@ meminfo\nMemTotal: {121 << 20} kB\nMemAvailable: {115 << 20} kB")
    return next(resources.examine(readings, make_deployment(target, "aarch64")))


def test_preflight_adds_the_servers_up_and_its_values_fit(load):
    assert memory_finding(load(BOTH)).level == "ok"
    two_chats = "spark_also_serve: qwen3.6-35b"
    refusal = memory_finding(load(two_chats))
    assert refusal.level == "stop" and "the door 4.0 GiB" in refusal.detail
    assert "to 0.46 in the inventory, and to 0.27 in recipes/qwen3.6-35b.yml" in refusal.detail
    smaller = {"qwen3.6-35b": "builds_on: qwen3.6-35b\nspark_memory_fraction: 0.27"}
    assert memory_finding(load(f"{two_chats}\nspark_memory_fraction: 0.46", **smaller)).level == "ok"


def test_a_tuned_further_server_keeps_its_name(load, tmp_path):
    target = load("spark_also_serve: qwen3.6-35b").for_server(SECOND)
    selection = {"name": "tuned", **tuned._how_to_select(target, "tuned", {"spark_max_num_seqs": 4})}
    tuned.select(tmp_path, target, selection, target.settings.model_copy(update={"max_num_seqs": 4}))
    (after,) = inventory.load(tmp_path)
    assert [each.max_num_seqs for each in after.servers.values()] == [16, 4] and SECOND in after.servers


def test_the_setups_show_each_server_and_no_agent_for_an_embedder():
    chat, embedder = setups.Offer(MAIN, "talker", "chat"), setups.Offer(EMBEDDER, "it's small", "embed")
    alone = setups.instructions("http://spark/v1", "sk", "talker", 4096)
    assert setups.instructions("http://spark/v1", "sk", "talker", 4096, [chat]) == alone
    both = setups.instructions("http://spark/v1", "sk", "talker", 4096, [chat, embedder])
    assert "http://spark/qwen3-embedding/v1" in both and "$OPENAI_BASE_URL/embeddings" in both and "codex" in both
    assert "codex" not in setups.instructions("http://spark/v1", "sk", "small", 256, [embedder._replace(server=MAIN)])


def test_usage_is_shown_by_model_once_there_are_two():
    day = {"a1": {"ann": Counts(1)}, "b2 the talker": {"ann": Counts(2)}, "c3 the talker": {"bo": Counts(4)}}

    def usage(starts):
        return Usage({"2027-01-01": {"ann": Counts(3), "bo": Counts(4)}}, models=by_model([starts]))

    assert "Model" not in usage_text.text({"one": usage(day)})
    two = usage(day | {"d4 embedder": {"ann": Counts(8)}})
    assert "embedder" in usage_text.text({"one": two})
    by_its_model = {model: counts.requests for model, counts in usage_text.by_name(two)["ann"]["models"].items()}
    assert by_its_model == {"(not recorded)": 1, "the talker": 2, "embedder": 8}
