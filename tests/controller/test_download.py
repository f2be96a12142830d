"""Shipped hashes against the real hub, and what is made of each answer of a scripted one."""

import json

import pytest

from host.contract import paths
from host.contract.errors import Problem
from host.installer import download, hub
from tests.support.hub import GONE, GOOD, NEW, OLD, PIN

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(cache, model, revision, pinned=None):
    with hub.explained(model, revision):
        commit, files = hub.resolve(model, revision, pinned)
        return download.snapshot(print, cache, model, commit, files)


@pytest.mark.slow
def test_a_vanished_pin_is_replaced_by_a_revision_with_the_same_files(tmp_path):
    commit, files = hub.resolve(SMOL, "main", None)
    config = next(file for file in files if file.name == "config.json")
    _, hashes = download.snapshot(print, tmp_path / "first", SMOL, commit, [config])
    pin = {"size": config.size, "sha256": hashes["config.json"]}

    folder, _ = fetch(tmp_path, SMOL, GONE, {"config.json": pin})
    assert folder.name == commit and json.loads((folder / "config.json").read_text())["model_type"] == "llama"
    with pytest.raises(Problem, match="does not match its hash"):
        fetch(tmp_path / "other", SMOL, GONE, {"config.json": pin | {"sha256": "f" * 64}})
    with pytest.raises(Problem, match=r"no revision of .* with the files"):
        fetch(tmp_path, SMOL, GONE, {"config.json": pin | {"size": 1}})


def test_a_users_own_cache_is_reused_only_if_it_is_right(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "ROOT", tmp_path)
    digest = PIN["model.safetensors"]["sha256"]
    for user, content in (("adam", GOOD[::-1]), ("eve", GOOD)):
        theirs = download.blobs_folder(tmp_path / "home" / user / ".cache/huggingface/hub", "me/model")
        theirs.mkdir(parents=True)
        (theirs / digest).write_bytes(content)
    said, file = [], hub.HubFile("model.safetensors", len(GOOD), digest, digest)
    folder, _ = download.snapshot(said.append, tmp_path / "ours", "me/model", OLD, [file])
    assert said == [f"Copying model.safetensors from {theirs.parent}"]
    (theirs / digest).write_bytes(b"changed later")
    assert (folder / file.name).read_bytes() == GOOD


@pytest.mark.parametrize(
    ("model", "revision", "message"),
    [
        ("me/gated", "main", "is gated. Accept its terms"),
        ("me/listed-but-gated", "main", "is gated. Accept its terms"),
        ("me/absent", "main", "The hub has no me/absent"),
        ("me/model", GONE, "has no revision"),
        ("me/corrupt", "main", "does not match its hash"),
    ],
)
def test_each_refusal_has_its_own_message(scripted, tmp_path, model, revision, message):
    with pytest.raises(Problem, match=message):
        fetch(tmp_path, model, revision)
    assert not list(tmp_path.glob("*/snapshots/*/*"))


def test_the_token_opens_a_gated_model(scripted, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "open-sesame")
    assert fetch(tmp_path, "me/gated", OLD)[1] == {"model.safetensors": PIN["model.safetensors"]["sha256"]}


def test_a_mirror_that_lists_only_branches_will_do(scripted, tmp_path):
    assert fetch(tmp_path, "me/mirrored", "main")[0].name == NEW


def test_history_is_searched_when_main_has_other_files(scripted, tmp_path):
    folder, _ = fetch(tmp_path, "me/model", GONE, PIN)
    assert (folder.name, (folder / "model.safetensors").read_bytes()) == (OLD, GOOD)


def test_a_damaged_partial_file_is_downloaded_afresh(scripted, tmp_path):
    blobs = tmp_path / "models--me--model/blobs"
    blobs.mkdir(parents=True)
    (blobs / (PIN["model.safetensors"]["sha256"] + paths.PARTIAL)).write_bytes(b"\0\0\0")
    assert (fetch(tmp_path, "me/model", OLD)[0] / "model.safetensors").read_bytes() == GOOD


def test_progress_gives_bytes_rate_and_time_left(scripted, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(download, "REPORT_SECONDS", 0)
    fetch(tmp_path, "me/model", OLD)
    assert "model.safetensors: 0 of 0 MB, 0.0 MB/s, 0 s left" in capsys.readouterr().out
