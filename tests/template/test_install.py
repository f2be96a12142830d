"""`sparkwright template install`, on plain folders and on a Hugging Face cache's links."""

import errno
import json
from itertools import count
from pathlib import Path

import pytest

from sparkwright.template.source import export

CONFIG = '{"eos_token":"é",\r\n"chat_template":"old"}'


def snapshot(folder):
    """Every entry's link target, or its bytes and mode."""
    return {
        path.relative_to(folder): path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
        if not path.is_dir()
    }


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / "my model"
    folder.mkdir()
    (folder / "tokenizer_config.json").write_bytes(CONFIG.encode("utf-8-sig"))
    (folder / "tokenizer_config.json").chmod(0o640)
    (folder / "chat_template.jinja").write_text("old")
    return folder


@pytest.fixture
def cached(tmp_path):
    """A snapshot folder whose files are links to blobs."""
    blobs, folder = tmp_path / "models--a--b/blobs", tmp_path / "models--a--b/snapshots/main"
    blobs.mkdir(parents=True)
    folder.mkdir(parents=True)
    for name, text in {"chat_template.jinja": "old", "tokenizer_config.json": CONFIG}.items():
        (blobs / name).write_text(text, "utf-8")
        (folder / name).symlink_to(f"../../blobs/{name}")
    return folder


@pytest.fixture
def refused(command, tmp_path):
    def check(words, *arguments):
        before = snapshot(tmp_path)
        status, _, err = command("install", *arguments)
        assert status == 2 and words in err
        assert snapshot(tmp_path) == before

    return check


def test_installing_twice_then_undoing_restores_the_first_originals(command, model):
    (model / "chat_template.json").write_text('{"chat_template": "old"}')
    before = snapshot(model)
    for family in ("qwen3.8", "qwen3.6"):
        assert command("install", model, "--family", family).status == 0
        assert (model / "chat_template.jinja").read_text("utf-8") == export(family)
        assert json.loads((model / "chat_template.json").read_bytes()) == {"chat_template": export(family)}
        config = model / "tokenizer_config.json"
        assert json.loads(config.read_bytes()) == {"eos_token": "é", "chat_template": export(family)}
        assert config.stat().st_mode & 0o777 == 0o640
    assert command("install", model, "--undo").status == 0
    assert snapshot(model) == before


def test_a_checkpoint_without_a_template_gains_only_the_file(command, tmp_path):
    (tmp_path / "tokenizer_config.json").write_text("{ }")
    before = snapshot(tmp_path)
    assert command("install", tmp_path).out == f"wrote {tmp_path / 'chat_template.jinja'}\n"
    assert before.items() < snapshot(tmp_path).items()
    command("install", tmp_path, "--undo")
    assert snapshot(tmp_path) == before


def test_symbolic_links_are_replaced_not_followed(command, cached):
    blobs = cached.parent.parent / "blobs"
    shared, links = snapshot(blobs), snapshot(cached)
    command("install", cached)
    assert (cached / "chat_template.jinja").read_text("utf-8") == export()
    assert snapshot(blobs) == shared
    command("install", cached, "--undo")
    assert (snapshot(blobs), snapshot(cached)) == (shared, links)


def test_hard_links_are_not_written_through(command, model, tmp_path):
    (tmp_path / "blob").hardlink_to(model / "chat_template.jinja")
    assert command("install", model).status == 0
    assert (tmp_path / "blob").read_text() == "old"


def test_a_folder_that_is_a_link_into_the_cache(refused, cached, tmp_path):
    (tmp_path / "link").symlink_to(cached)
    refused("link into a Hugging Face cache", tmp_path / "link")


def test_not_a_checkpoint(refused, tmp_path):
    refused("not a checkpoint", tmp_path)
    refused("not a checkpoint", tmp_path / "absent")


def test_nothing_to_undo(refused, model):
    refused("nothing to undo", model, "--undo")


@pytest.mark.parametrize("text", ["{", "[]"])
def test_a_damaged_config(refused, model, text):
    (model / "tokenizer_config.json").write_text(text)
    refused("tokenizer_config.json cannot be read", model)


def test_someone_elses_backup_is_not_overwritten(refused, model):
    (model / "chat_template.jinja.original").write_text("mine")
    refused("is in the way", model)


def test_a_later_edit_is_not_lost(command, refused, model, tmp_path):
    before = snapshot(model)
    command("install", model)
    (model / "chat_template.jinja").write_text("edited")
    refused("has changed since", model)
    refused("has changed since", model, "--undo")
    (model / "chat_template.jinja").rename(tmp_path / "edited")
    command("install", model, "--undo")
    assert snapshot(model) == before


def test_a_lost_original(command, refused, model):
    command("install", model)
    (model / "tokenizer_config.json.original").unlink()
    refused("original is missing", model, "--undo")


@pytest.mark.parametrize("record", ["{", "[]", '{"format": 2}', '{"written": {"../other": []}}'])
def test_a_record_that_is_not_ours(refused, model, record):
    (model / "sparkwright-template.json").write_text(record)
    refused("damaged or from a newer", model, "--undo")


@pytest.mark.parametrize("flags", [(), ("--undo",)])
def test_a_full_disk_at_any_step_is_mended_by_running_again(command, model, monkeypatch, flags):
    before, replace = snapshot(model), Path.replace
    for failing_step in count():
        if flags:
            command("install", model)
        steps = count()

        def flaky(source, target, steps=steps, failing_step=failing_step):
            if next(steps) == failing_step:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", flaky)
            status, _, err = command("install", model, *flags)
        if status == 0:
            break
        assert status == 2 and "No space left" in err
        assert command("install", model, *flags).status == 0
        command("install", model, "--undo")
        assert snapshot(model) == before
    assert failing_step >= 2
