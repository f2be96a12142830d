"""Weights from a user's cache, on a real file system that can clone."""

import hashlib
import os
import shutil
import subprocess

import pytest

from host.installer import download, hub

pytestmark = pytest.mark.faults


@pytest.fixture
def xfs(tmp_path):
    if not shutil.which("mkfs.xfs"):
        pytest.skip("needs xfsprogs")
    make = "truncate -s 400M image; mkfs.xfs -q image; mkdir disk; mount -o loop image disk"
    subprocess.run(["sh", "-ec", make], cwd=tmp_path, check=True)
    yield tmp_path / "disk"
    subprocess.run(["umount", tmp_path / "disk"], check=True)


def test_they_take_no_space_twice_and_the_user_cannot_change_what_is_served(xfs, monkeypatch):
    monkeypatch.setattr(download, "ROOT", xfs)
    content = os.urandom(1 << 20) * 200  # there is no room for a copy
    digest = hashlib.sha256(content).hexdigest()
    theirs = download.blobs_folder(xfs / "home/eve/.cache/huggingface/hub", "me/model") / digest
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(content)
    said, free = [], shutil.disk_usage(xfs).free
    file = hub.HubFile("model.safetensors", len(content), digest, digest)
    folder, _ = download.snapshot(said.append, xfs / "ours", "me/model", "commit", [file])
    assert said == [f"Sharing model.safetensors with {theirs.parent.parent}"]
    assert free < len(content) and free - shutil.disk_usage(xfs).free < 1 << 20
    with theirs.open("r+b") as changed:
        changed.write(b"changed later")
    assert (folder / file.name).read_bytes() == content
