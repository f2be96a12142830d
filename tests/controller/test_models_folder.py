"""Moving the checkpoints to spark_models_dir and back, in a temporary folder, with a cut at each step."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from host.contract import paths
from host.contract.errors import Problem
from host.installer import moving
from host.records import models_folder, store, weights
from roles.checkpoint.download import shares
from sparkwright import inventory
from sparkwright.errors import BadInput

SNAPSHOT = "models--a--b/snapshots/commit"
STEPS = [(os, name) for name in ("mkdir", "rmdir", "unlink", "replace", "symlink", "link", "utime")]


class PowerCut(BaseException):
    pass


@pytest.fixture
def box(tmp_path, monkeypatch):
    """Makes a box with one checkpoint, afresh each time, and returns the root of its other disks."""
    for name in ("VAR", "CHECKPOINTS", "MODELS_FOLDERS"):
        monkeypatch.setattr(paths, name, tmp_path / "box" / getattr(paths, name).relative_to("/"))
    monkeypatch.setattr(store, "flush", id)
    monkeypatch.setattr(os, "fsync", id)
    monkeypatch.setattr(moving, "_service_can_read", lambda folder: True)
    monkeypatch.setattr(moving, "_mount_points", lambda table: [Path("/")])

    def make():
        shutil.rmtree(tmp_path / "box", ignore_errors=True)
        for folder in ("models--a--b/blobs", SNAPSHOT):
            (paths.CHECKPOINTS / folder).mkdir(parents=True)
        for name in ("config.json", "model.safetensors"):
            (paths.CHECKPOINTS / "models--a--b/blobs" / name).write_text(name)
            os.utime(paths.CHECKPOINTS / "models--a--b/blobs" / name, ns=(1, 1_234_567_891))
            (paths.CHECKPOINTS / SNAPSHOT / name).symlink_to(f"../../blobs/{name}")
        return tmp_path / "box"

    return make


def move(root, name):
    moving.move(name and root / name, id)


def assert_whole():
    """As the engine and the host's records see it."""
    folder = paths.CHECKPOINTS / SNAPSHOT
    assert weights.stamps(folder) == {name: [len(name), 1_234_567_891] for name in ("config.json", "model.safetensors")}
    assert (folder / "model.safetensors").read_text() == "model.safetensors" and not models_folder.is_missing()


def assert_only_in(root, name):
    assert_whole()
    home = root / name if name else paths.CHECKPOINTS
    files = [Path(folder, file) for folder, _, names in os.walk(root) for file in names if "safetensors" in file]
    assert len(files) == 2 and all(file.is_relative_to(home) for file in files)
    assert models_folder.claimed() == ([home] if name else []) and models_folder.elsewhere() == (name and home)
    assert sorted(path.name for path in paths.VAR.iterdir()) == ["checkpoints", "models-folders"]


def is_cut_short(number, work, monkeypatch):
    """Cuts the power ahead of that step among those which change the disk."""
    steps = itertools.count()

    def counted(real):
        def step(*arguments, **options):
            if next(steps) >= number:
                raise PowerCut
            return real(*arguments, **options)

        return step

    with monkeypatch.context() as patch:
        for place, name in [*STEPS, (moving, "_exchange")]:
            patch.setattr(place, name, counted(getattr(place, name)))
        try:
            work()
        except PowerCut:
            return True
    return False


def cannot_link(*_, **__):
    raise OSError(errno.EXDEV, "another disk")


@pytest.mark.slow
@pytest.mark.parametrize(("old", "new"), [(None, "one"), ("one", "two"), ("one", None)])
@pytest.mark.parametrize("goes_on", [True, False])
def test_a_move_that_is_cut_at_any_step_loses_nothing_and_is_finished_or_taken_back(
    box, monkeypatch, old, new, goes_on
):
    monkeypatch.setattr(os, "link", cannot_link)
    for number in itertools.count():
        move(root := box(), old)
        was_cut = is_cut_short(number, lambda: move(root, new), monkeypatch)
        assert_whole()
        move(root, new if goes_on else old)
        assert_only_in(root, new if goes_on else old)
        if not was_cut:
            break
    assert number > 15


def test_on_one_disk_nothing_is_copied(box):
    root, inode = box(), (paths.CHECKPOINTS / SNAPSHOT / "config.json").stat().st_ino
    move(root, "one")
    assert (root / "one" / SNAPSHOT / "config.json").stat().st_ino == inode


def test_a_disk_that_is_not_mounted_is_named_and_never_written_to(box):
    move(root := box(), "one")
    (root / "one").rename(root / "unmounted")
    (root / "one").mkdir()
    for attempt in (models_folder.require, lambda: move(root, "one"), lambda: move(root, None)):
        with pytest.raises(Problem, match=f"{root}/one.* not mounted"):
            attempt()
    assert not any((root / "one").iterdir())


def test_after_a_rebuild_the_folder_is_taken_up_with_what_it_holds(box):
    move(root := box(), "one")
    shutil.rmtree(paths.VAR)
    move(root, "one")
    assert_only_in(root, "one")


def test_a_link_of_the_owners_own_is_left_alone_and_so_are_the_files_behind_it(box):
    root = box()
    paths.CHECKPOINTS.symlink_to(paths.CHECKPOINTS.rename(root / "theirs"))
    assert not models_folder.is_missing()
    move(root, "one")
    assert_whole()
    assert (root / "theirs" / SNAPSHOT / "config.json").exists()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("full", "holds other files"),
        ("absent/models", "There is no"),
        ("listed/models", "is in /etc/fstab, but is not mounted"),
        ("var/lib/sparkwright/checkpoints/inside", "neither in"),
        ("var", "neither in"),
    ],
)
def test_a_wrong_folder_is_refused_and_nothing_moves(box, monkeypatch, name, words):
    root = box()
    (root / "full/theirs").mkdir(parents=True)
    (root / "listed").mkdir()
    monkeypatch.setattr(moving, "_mount_points", lambda table: [root / "listed"] if table == "--fstab" else [])
    with pytest.raises(Problem, match=words):
        move(root, name)
    assert_whole()
    assert not paths.CHECKPOINTS.is_symlink() and not any((root / "listed").iterdir())


def settings_of(**variables):
    return inventory.make_target("one", [], [], variables, Path()).settings


@pytest.mark.parametrize("folder", ["models", "/mnt/../etc", "/tmp/models", "/mnt/a\nb", "~/models"])
def test_a_folder_that_cannot_work_is_bad_input(folder):
    with pytest.raises(BadInput, match="spark_models_dir"):
        settings_of(spark_models_dir=folder)


def test_a_folder_has_one_spelling_and_the_usual_one_is_no_setting():
    assert settings_of(spark_models_dir="//mnt/./big//").models_dir == "/mnt/big"
    assert settings_of(spark_models_dir=f"{paths.CHECKPOINTS}/").models_dir is None


def test_a_snapshot_is_served_under_its_models_name():
    snapshot = f"/srv/hub/models--Qwen--Qwen3.6-35B/snapshots/{'0f' * 20}/"
    assert settings_of(spark_model=snapshot).served_model_name == "Qwen/Qwen3.6-35B"
    assert settings_of(spark_model="/srv/snapshots/mine").served_model_name == "mine"


def test_plan_tells_a_copy_from_a_download():
    large, small, other = "a" * 64, "b" * 64, "c" * 64
    sizes, theirs = {large: 9000, small: 70, other: 500}, {large: 9000, "d" * 40: 70, other: 499}
    assert shares(sizes, {}, {}) == (0, 9570)
    assert shares(sizes, {other + paths.PARTIAL: 100}, theirs) == (9070, 400)
    assert shares(sizes, {large: 9000, other: 500, "d" * 40: 70}, theirs) == (0, 0)


@pytest.mark.parametrize("then", [None, "second"])
def test_the_owners_files_beside_the_checkpoints_stay_where_they_are(box, then):
    move(root := box(), "first")
    (root / "first/my-finetune").mkdir()
    move(root, then)
    assert_only_in(root, then)
    assert [path.name for path in (root / "first").iterdir()] == ["my-finetune"]
    assert not (paths.CHECKPOINTS / "my-finetune").exists()
