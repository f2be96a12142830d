"""Moves the checkpoints to another folder, beside a running server.

It copies, swaps the usual folder for a link in one step, and only then deletes. So at any moment the usual path leads
to all the files, and a move that was cut short is finished, or taken back, by the next.
"""

import ctypes
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from host.contract import paths
from host.contract.errors import Problem
from host.contract.memory import gib
from host.contract.wording import Say
from host.records import models_folder, store

AT_FDCWD, RENAME_EXCHANGE = -100, 2


def move(wanted: Path | None, say: Say) -> None:
    """None is the usual folder itself."""
    usual, spare = paths.CHECKPOINTS, paths.CHECKPOINTS.with_name("checkpoints.moving")
    models_folder.require()
    if wanted:
        _check(wanted, say)
    is_there = models_folder.elsewhere() == wanted
    _claim([*models_folder.claimed(), *filter(None, [wanted]), spare])
    if spare.is_symlink():
        spare.unlink()
    if not usual.is_symlink():
        usual.mkdir(exist_ok=True)
    if not is_there:
        _copy(usual, wanted or spare, say)
        if wanted:
            _empty(spare, wanted, say)
            spare.symlink_to(wanted)
        _exchange(spare, usual)
    if spare.is_symlink():
        spare.unlink()
    for left in models_folder.claimed():
        if left.resolve() != usual.resolve() and (left == spare or (left / paths.MODELS_MARK).exists()):
            _empty(left, usual, say)
    _claim([wanted] if wanted else [])


def _check(wanted: Path, say: Say) -> None:
    """Also marks the folder as the kit's."""
    real, now, mark = wanted.resolve(), paths.CHECKPOINTS.resolve(), wanted / paths.MODELS_MARK
    listed, mounted = _mount_points("--fstab"), _mount_points("--kernel")
    if absent := next((point for point in listed if real.is_relative_to(point) and point not in mounted), None):
        raise Problem(f"{absent} is in /etc/fstab, but is not mounted. Mount it, or change spark_models_dir.")
    if not wanted.parent.is_dir():
        raise Problem(f"There is no {wanted.parent}. Mount its disk or make it, or change spark_models_dir.")
    if paths.CHECKPOINTS.is_mount() and not paths.CHECKPOINTS.is_symlink():
        raise Problem(f"A disk is mounted on {paths.CHECKPOINTS}. Mount it elsewhere, or remove spark_models_dir.")
    others = [other.resolve() for other in [paths.CHECKPOINTS, *models_folder.claimed()] if other.resolve() != real]
    if real.is_relative_to(paths.VAR.resolve()) or any(
        real.is_relative_to(x) or x.is_relative_to(real) for x in others
    ):
        raise Problem(f"spark_models_dir must be neither in {paths.VAR} or {now}, nor above them.")
    if real != now and not mark.exists() and _entries(wanted):
        raise Problem(f"{wanted} holds other files. Set spark_models_dir to a new folder, such as {wanted / 'models'}.")
    wanted.mkdir(exist_ok=True)
    if not _service_can_read(wanted):
        raise Problem(f"The user {paths.USER} cannot read {wanted}. Open the way with `chmod o+rx`, or choose another.")
    if not mark.exists():
        mark.symlink_to(os.devnull)  # a link, so that a file system which has none, such as exFAT, fails here
    point = max((each for each in mounted if real.is_relative_to(each)), default=Path("/"))
    if point not in (*listed, Path("/")):
        say(f"Warning: {point} is not in /etc/fstab. After a boot, the server stays down until that is mounted")


def _claim(folders: list[Path]) -> None:
    store.write_text(paths.MODELS_FOLDERS, "".join(f"{folder}\n" for folder in dict.fromkeys(folders)), 0o644)


def _copy(source: Path, target: Path, say: Say) -> None:
    """With the files' times, by which the host knows that they are those that it has hashed."""
    target.mkdir(exist_ok=True)
    pairs = [(path, target / path.relative_to(source)) for path in _tree(source)]
    lacking = [(path, copy) for path, copy in pairs if not _is_there(path, copy)]
    is_one_disk = source.stat().st_dev == target.stat().st_dev
    needed, free = sum(path.lstat().st_size for path, _ in lacking), shutil.disk_usage(target).free
    if needed > free and not is_one_disk:
        raise Problem(f"The disk of {target} is too full: the move needs {gib(needed)} and {gib(free)} is free.")
    if lacking:
        say(f"Moving {gib(needed)} of checkpoints to {target}")
    for path, copy in lacking:
        if path.is_symlink():
            store.link(copy, path.readlink())
        elif path.is_dir():
            copy.mkdir()
        else:
            _copy_file(path, copy)
    store.flush(target)


def _copy_file(path: Path, copy: Path) -> None:
    draft = copy.with_name(f".{copy.name}.new")
    draft.unlink(missing_ok=True)
    try:
        draft.hardlink_to(path)
    except OSError:  # it is another disk
        shutil.copy2(path, draft)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
    draft.replace(copy)


def _empty(folder: Path, into: Path, say: Say) -> None:
    """What only it holds is kept, as after a rebuild it may have checkpoints that the kit never put there."""
    if folder.exists():
        _copy(folder, into, say)
        for entry in _entries(folder):
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
        (folder / paths.MODELS_MARK).unlink(missing_ok=True)
        if not (folder.is_symlink() or folder.is_mount() or any(folder.iterdir())):
            folder.rmdir()


def _is_there(path: Path, copy: Path) -> bool:
    if not os.path.lexists(copy):
        return False
    ours, theirs = path.lstat(), copy.lstat()
    is_a_file = path.is_file() and not path.is_symlink()
    return not is_a_file or (ours.st_size, ours.st_mtime_ns) == (theirs.st_size, theirs.st_mtime_ns)


def _entries(folder: Path) -> list[Path]:
    """On another disk, the owner may have put files beside the kit's. Those stay where they are."""
    pattern = "models--*" if (folder / paths.MODELS_MARK).exists() else "*"
    return [entry for entry in sorted(folder.glob(pattern)) if entry.name != "lost+found"]


def _tree(folder: Path) -> Iterator[Path]:
    """Each folder comes before what it holds. Drafts of a copy that was cut short are left out."""
    for entry in _entries(folder):
        if not entry.match(".*.new"):
            yield entry
        if entry.is_dir() and not entry.is_symlink():
            yield from _tree(entry)


def _exchange(one: Path, other: Path) -> None:
    """A rename cannot put a link in a folder's place, and two would leave a moment with neither."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.renameat2(AT_FDCWD, bytes(one), AT_FDCWD, bytes(other), RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(other))
    store.flush(other.parent)


def _mount_points(table: str) -> list[Path]:
    listing = subprocess.run(["findmnt", table, "--json", "--list", "-o", "TARGET"], capture_output=True).stdout
    return [Path(each["target"]) for each in json.loads(listing or "{}").get("filesystems", []) if each["target"]]


def _service_can_read(folder: Path) -> bool:
    as_the_service = subprocess.run(["test", "-r", f"{folder}/."], user=paths.USER, group=paths.USER, extra_groups=[])
    return as_the_service.returncode == 0
