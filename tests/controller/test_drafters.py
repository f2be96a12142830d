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
from sparkwright.release import shown, sources
from sparkwright.settings import Settings
from tests.support.hub import GOOD, OLD

FAST = {"recipe": "qwen3.8-fast"}
MODEL = Checkpoint("me/model", None, "/model", {"w": "1"}, 20 * GIB)
DRAFTER = Checkpoint("me/drafter", None, "/drafter", {"w": "2"}, 3 * GIB)


def target(folder, **settings):
    return inventory.make_target("one", [], [], {f"spark_{name}": value for name, value in settings.items()}, folder)


def test_the_fast_recipe_changes_only_the_engine_and_its_drafts():
    fast, default = Settings(**FAST).model_dump(), Settings().model_dump()
    assert {name for name in fast if fast[name] != default[name]} == {
        *("recipe", "vllm_version", "graph_mode", "attention_backend"),
        *("speculative_method", "speculative_tokens", "draft_model", "draft_revision"),
    }
    drafter, arguments = sources.drafter(Settings(**FAST)), shown.command_line(Settings(**FAST), False).arguments
    assert drafter.pinned.keys() == {"config.json", "model.safetensors"}
    drafts = json.loads(arguments[arguments.index("--speculative-config") + 1])
    assert drafts.pop("model").endswith(f"--Qwen3.8-27B-DFlash2/snapshots/{drafter.revision}")
    assert drafts == {"method": "dflash", "num_speculative_tokens": 7}


@pytest.mark.parametrize("settings", [{"speculative_tokens": 0}, {"speculative_method": "mtp"}])
def test_a_drafter_that_is_not_used_is_not_fetched(tmp_path, settings):
    assert sources.drafter(target(tmp_path, **FAST, **settings).settings) is None


def test_a_pin_holds_only_for_its_own_drafter():
    assert Settings(**FAST, draft_model="me/other").draft_revision == "main"
    assert Settings(**FAST, model="me/other", speculative_method="DFlash").draft_revision.startswith("50307d4c")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"speculative_method": "dflash"}, "spark_speculative_method: dflash needs a drafter. Set spark_draft_model"),
        (FAST | {"speculative_method": "eagle3"}, "eagle3 needs a drafter"),
        ({"draft_model": "me/drafter"}, "spark_draft_model: mtp uses no drafter. Set spark_speculative_method"),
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
