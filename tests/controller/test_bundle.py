import json
import subprocess

import pytest

from host.contract.manifest import id_of
from roles import preflight
from sparkwright import inventory
from sparkwright.bundle import collect, manifest
from sparkwright.deploying.deployment import make_deployment
from sparkwright.deploying.survey import parse
from sparkwright.errors import BadInput
from sparkwright.release import locks
from tests.controller.test_preflight import SPARK
from tests.support.box import BIN

WHEEL = "wheels/some-1.0-py3-none-any.whl"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "wheels").mkdir()
    (tmp_path / WHEEL).write_bytes(b"a wheel")
    runtime = make_deployment(inventory.make_target("one", [], [], {}, tmp_path), "aarch64").runtime
    files = {WHEEL: {"size": 7, "sha256": manifest.sha256(tmp_path / WHEEL)}}
    made_for = {"architecture": "aarch64", "python": "3.12", "os": None, "locks": [id_of(locks.tools()), runtime]}
    manifest.write(manifest.Bundle(**made_for, checkpoint=None, files=files, folder=tmp_path))
    return tmp_path


def target(folder, **settings):
    return inventory.make_target(
        "one", [], [], {"spark_model": "/srv/model", "spark_bundle": str(folder)} | settings, folder
    )


def found(level, target):
    readings = parse("".join(f"\n@@ {name}\n{text}" for name, text in (SPARK | {"os_id": "ubuntu-24.04"}).items()))
    return [finding.name for finding in preflight.examine(readings, target) if finding.level == level]


def rewrite(folder, **changes):
    (folder / manifest.NAME).write_text(json.dumps(json.loads((folder / manifest.NAME).read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / WHEEL).unlink(), f"{WHEEL} is missing"),
        (lambda folder: (folder / WHEEL).write_bytes(b"a wh"), f"{WHEEL} is incomplete"),
        (lambda folder: (folder / manifest.NAME).unlink(), "Name a folder that `sparkwright bundle` made"),
        (lambda folder: (folder / manifest.NAME).write_text("{"), "manifest.json is damaged"),
        (lambda folder: rewrite(folder, format=2), "from a newer kit"),
        (lambda folder: rewrite(folder, files={"wheels/../x": {"size": 1, "sha256": "0" * 64}}), "is damaged"),
    ],
)
def test_an_incomplete_bundle_is_refused_before_any_connection(folder, damage, message):
    damage(folder)
    with pytest.raises(BadInput, match=f"spark_bundle: .*{message}"):
        target(folder)


def test_a_bundle_without_the_model_is_refused(folder):
    with pytest.raises(BadInput, match="does not hold me/model at main"):
        target(folder, spark_model="me/model")


def test_a_changed_byte_names_the_file(folder):
    manifest.read(folder).check_hashes([WHEEL])
    (folder / WHEEL).write_bytes(b"a whale")
    with pytest.raises(BadInput, match=f"{WHEEL} is damaged"):
        manifest.read(folder).check_hashes([WHEEL])


@pytest.mark.parametrize("changes", [{}, {"architecture": "x86_64"}, {"os": "debian-13"}, {"locks": ["0", "1"]}])
def test_a_bundle_for_another_host_is_refused(folder, changes):
    rewrite(folder, **changes)
    assert found("stop", target(folder)) == ["bundle"] * bool(changes)
    assert "bundle" not in found("warn", target(folder))


@pytest.fixture
def earlier(folder):
    """As a kit with other locks made it."""
    names = ["tools/uv-0.1-py3-none-any.whl", "wheels/vllm-0.27.1-cp38-abi3-linux_aarch64.whl", WHEEL]
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(b"a wheel")
    entry = {"size": 7, "sha256": manifest.sha256(folder / WHEEL)}
    rewrite(folder, locks=["0", "1"], files=dict.fromkeys(names, entry))
    return folder


def test_a_bundle_from_a_kit_with_other_locks_is_deployed_with_its_own_wheels(earlier):
    assert found("stop", target(earlier)) == [] and "bundle" in found("warn", target(earlier))
    deployment, pin = make_deployment(target(earlier), "aarch64"), f"--hash=sha256:{manifest.sha256(earlier / WHEEL)}"
    assert deployment.lock == f"some==1.0 {pin}\nvllm==0.27.1 {pin}\n"
    assert deployment.tools_lock == f"uv==0.1 {pin}\n"


def test_it_does_not_stand_in_for_another_vllm_or_for_the_inventorys_own_lock(earlier):
    assert found("stop", target(earlier, spark_vllm_version="0.35.0")) == ["bundle"]
    (earlier / "locks").mkdir()
    (earlier / "locks" / locks.name("0.27.1", "aarch64")).write_text("vllm==0.27.1 --hash=sha256:0\n")
    assert found("stop", target(earlier)) == ["bundle"]


def test_a_folder_with_other_things_in_it_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").touch()
    result = subprocess.run([BIN / "sparkwright", "bundle", tmp_path], capture_output=True, text=True)
    assert result.returncode == 2 and "holds thesis.tex" in result.stderr


@pytest.mark.slow
def test_wheels_are_collected_for_another_architecture_and_only_once(tmp_path):
    pin = "pyyaml==" + locks.tools().partition("pyyaml==")[2].partition("\nt")[0]
    said = []
    for _ in range(2):
        (wheel,) = collect.wheels(pin, "aarch64", "3.12", tmp_path, said.append)
    assert "cp312" in wheel.name and "aarch64" in wheel.name and len(said) == 1
