"""A drafter is a second checkpoint, in the settings, the release, the memory gate and a bundle."""

import json
from dataclasses import replace

import pytest

from host.contract import paths, wire
from host.contract.manifest import MANIFEST, Checkpoint, Manifest
from host.contract.memory import GIB
from host.installer import checkpoint
from host.records import weights
from sparkwright import inventory, release
from sparkwright.bundle import collect, making, manifest
from sparkwright.errors import BadInput
from sparkwright.release import locks, serve, shown, sources
from sparkwright.settings import Settings
from tests.support.hub import GOOD, OLD
from tests.support.vllm import NEWEST, OLDEST

FAST = {"recipe": "qwen3.8-fast"}
MODEL = Checkpoint("me/model", None, "/model", {"w": "1"}, 20 * GIB)
DRAFTER = Checkpoint("me/drafter", None, "/drafter", {"w": "2"}, 3 * GIB)


def target(folder, **settings):
    return inventory.make_target("one", [], [], {f"spark_{name}": value for name, value in settings.items()}, folder)


def drafts_in(arguments):
    return json.loads(arguments[arguments.index("--speculative-config") + 1])


def test_the_fast_recipe_changes_only_the_engine_and_its_drafts():
    fast, default = Settings(**FAST).model_dump(), Settings().model_dump()
    assert {name for name in fast if fast[name] != default[name]} == {
        *("recipe", "vllm_version", "graph_mode", "attention_backend"),
        *("speculative_method", "speculative_tokens", "draft_model", "draft_revision"),
    }
    drafter, arguments = sources.drafter(Settings(**FAST)), shown.command_line(Settings(**FAST)).arguments
    assert drafter.pinned.keys() == {"config.json", "model.safetensors"}
    drafts = drafts_in(arguments)
    assert drafts.pop("model").endswith(f"--Qwen3.8-27B-DFlash2/snapshots/{drafter.revision}")
    assert drafts == {"method": "dflash", "num_speculative_tokens": 7}


@pytest.mark.parametrize("settings", [{"speculative_tokens": 0}, {"speculative_method": "mtp"}])
def test_a_drafter_that_is_not_used_is_not_fetched(tmp_path, settings):
    assert sources.drafter(target(tmp_path, **FAST, **settings).settings) is None


@pytest.mark.parametrize(
    "published",
    [
        {"method": "dspark", "num_speculative_tokens": 3, "model": "me/drafter"},
        {"method": "dspark", "num_speculative_tokens": 7, "draft_sample_method": "probabilistic"},
        {"method": "mtp", "num_speculative_tokens": 4, "model": "me/assistant"},
        {"method": "mtp", "num_speculative_tokens": 3, "moe_backend": "triton"},
        {"method": "ngram", "num_speculative_tokens": 4, "prompt_lookup_max": 3, "rejection_sample_method": "block"},
    ],
)
def test_a_published_way_to_draft_can_be_written_down(tmp_path, published):
    options = dict(published)
    names = {"speculative_method": "method", "speculative_tokens": "num_speculative_tokens", "draft_model": "model"}
    own = {setting: options.pop(key, None) for setting, key in names.items()}
    settings = target(tmp_path, vllm_version=NEWEST, speculative_options=options, **own).settings
    drafter = sources.drafter(settings)
    assert drafts_in(serve.arguments(settings, "/weights", drafter and drafter.model)) == published


def test_a_recipes_options_are_joined_taken_back_or_dropped_with_their_method(tmp_path):
    (tmp_path / "recipes").mkdir()
    recipe = "format: 1\nbuilds_on: qwen3.8\nspark_speculative_method: mtp\n"
    (tmp_path / "recipes/mine.yml").write_text(recipe + "spark_speculative_options: {moe_backend: triton}")

    def options(**settings):
        drafts = drafts_in(serve.arguments(target(tmp_path, recipe="mine", **settings).settings, "/weights"))
        return drafts.keys() - {"method", "num_speculative_tokens"}

    assert options(speculative_options={"enforce_eager": True}) == {"moe_backend", "enforce_eager"}
    assert options(speculative_options={"moe_backend": None}) == set()
    assert options(speculative_method="qwen3_5_mtp") == {"moe_backend"}
    assert options(speculative_method="ngram", speculative_options={"prompt_lookup_max": 3}) == {"prompt_lookup_max"}


def test_an_untested_vllm_says_for_itself_which_methods_it_has(tmp_path):
    (tmp_path / "locks").mkdir()
    (tmp_path / "locks" / locks.name("9.0.0", "aarch64")).touch()
    settings = target(tmp_path, vllm_version="9.0.0", speculative_method="later").settings
    assert drafts_in(serve.arguments(settings, "/weights"))["method"] == "later"


def test_a_pin_holds_only_for_its_own_drafter():
    assert Settings(**FAST, draft_model="me/other").draft_revision == "main"
    assert Settings(**FAST, model="me/other", speculative_method="DFlash").draft_revision.startswith("50307d4c")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"speculative_method": "dflash"}, "spark_speculative_method: dflash needs a drafter. Set spark_draft_model"),
        (FAST | {"speculative_method": "eagle3"}, "eagle3 needs a drafter"),
        ({"speculative_method": "ngram", "draft_model": "me/drafter"}, "spark_draft_model: ngram uses no drafter"),
        ({"draft_model": "z-lab/Qwen3.8-27B-DFlash2"}, "cannot draft by mtp. Set spark_speculative_method to dflash"),
        (FAST | {"vllm_version": OLDEST}, f"spark_vllm_version: vLLM {OLDEST} cannot run a DFlash2 drafter"),
        ({"speculative_method": "dspark"}, f"cannot draft by dspark. Set spark_vllm_version to {NEWEST}"),
        ({"speculative_method": "n_gram"}, "cannot draft by n_gram. Choose one of dflash, "),
        ({"speculative_method": "two words"}, "spark_speculative_method: write vLLM's name"),
        ({"speculative_method": "qwen3_next_mtp", "speculative_tokens": 4}, "deeper MTP kills"),
        ({"speculative_options": {"model": "me/drafter"}}, "remove model and set spark_draft_model"),
        ({"speculative_options": {"method": "ngram"}}, "remove method and set spark_speculative_method"),
        (FAST | {"speculative_options": {"rejection_sample_method": "fly"}}, "fly lets drafts change the answers"),
        ({"speculative_options": {"rejection_sample_method": "synthetic"}}, "synthetic lets drafts change"),
        (FAST | {"draft_model": "drafter"}, "spark_draft_model: write a hub id"),
        ({"speculative_tokens": 0, "gate": "drafts"}, "take drafts out of spark_gate"),
    ],
)
def test_a_mistake_names_its_remedy(tmp_path, settings, message):
    with pytest.raises(BadInput, match=message):
        target(tmp_path, **settings)


def test_a_drafter_is_part_of_the_release_its_engine_its_memory_and_its_gate():
    built = release.build(Settings(**FAST, gate="health"), "a", MODEL, drafter=DRAFTER)
    other = release.build(Settings(**FAST, gate="health"), "a", MODEL, drafter=replace(DRAFTER, files={"w": "3"}))
    assert built.id != other.id and built.manifest.engine != other.manifest.engine
    stored = wire.parse(Manifest, json.loads(built.files[MANIFEST]))
    assert (stored.checkpoints, stored.gate) == ([MODEL, DRAFTER], ["health", "drafts"])
    assert stored.memory.weight_bytes == 23 * GIB and stored.memory.rules.beside_weights > 9 * GIB


def test_a_release_and_a_bundle_with_no_drafter_store_nothing_of_one(tmp_path):
    assert "drafter" not in json.loads(release.build(Settings(), "a", MODEL).files[MANIFEST])
    made_for = {"architecture": "aarch64", "python": "3.12", "os": None, "locks": []}
    manifest.write(manifest.Bundle(**made_for, checkpoint=None, files={}, folder=tmp_path))
    assert "drafter" not in (tmp_path / manifest.NAME).read_text()
    with pytest.raises(BadInput, match=r"does not hold z-lab/Qwen3\.8-27B-DFlash2"):
        target(tmp_path, **FAST, model="/srv/model", bundle=str(tmp_path))


def test_a_failed_download_names_the_drafters_settings():
    said = "/srv/spark_model has no revision v9. Correct spark_model_revision or spark_model, or set spark_hf_token."
    assert sources.model(Settings(**FAST)).reworded(said) == said
    assert sources.drafter(Settings(**FAST)).reworded(said) == (
        "/srv/spark_model has no revision v9. Correct spark_draft_revision or spark_draft_model, or set spark_hf_token."
    )


def test_a_bundle_carries_both_checkpoints_to_the_host(scripted, tmp_path, monkeypatch):
    monkeypatch.setattr(collect, "wheels", lambda *_: [])
    monkeypatch.setattr(weights, "describe", lambda *_: {})  # it wants a config.json, which this hub lacks
    monkeypatch.setattr(weights.store, "flush", lambda _: None)
    for name in ("BUNDLE", "CHECKPOINTS", "CHECKPOINT_RECORDS"):
        monkeypatch.setattr(paths, name, tmp_path / name)
    wanted = FAST | {"model": "me/model", "draft_model": "me/drafter", "draft_revision": OLD}
    making.make(target(tmp_path, **wanted), paths.BUNDLE, [], "aarch64", "3.12", print)
    settings = target(tmp_path, **wanted, bundle=str(paths.BUNDLE)).settings

    scripted.requests.clear()
    for source, content in zip(sources.of(settings), (b"new weights", GOOD), strict=True):
        listing = manifest.read(paths.BUNDLE).holds(source.part).model_dump() | {"part": source.part}
        checkpoint.provide(print, source.model, source.revision, None, listing)
        (weights_file,) = (paths.CHECKPOINTS / source.repository).glob("snapshots/*/model.safetensors")
        assert weights_file.read_bytes() == content
    assert scripted.requests == []
