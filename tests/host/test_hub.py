"""A real download from the real hub, by someone sitting at the box: `@local`. The tests run in order."""

import io
import json
import subprocess
import tarfile

import pytest
import yaml
from uv import find_uv_bin

from host.contract import paths
from rehearsal import scene
from sparkwright import KIT
from tests.support.box import until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPOSITORY = paths.CHECKPOINTS / "models--HuggingFaceTB--SmolLM2-135M-Instruct"
SMOL = {
    "spark_recipe": "plain",
    "spark_model": MODEL,
    "spark_max_model_len": 1024,  # warming up all of its own 8,192 takes the CPU minutes
    "spark_extra_args": "--dtype float32",
}


@pytest.fixture(scope="module")
def smol(module_box):
    module_box.settings = SMOL
    return module_box


def test_an_unreachable_hub_and_a_missing_revision_are_told_apart(smol):
    smol.deploy(spark_hf_endpoint="http://127.0.0.1:9").exits(1, "The hub is unreachable")
    smol.deploy(spark_model_revision="f" * 40).exits(1, f"has no revision {'f' * 40}")


def test_the_proxy_and_index_of_the_inventory_are_used(smol):
    smol.deploy(spark_proxy="http://127.0.0.1:9").exits(1, "The hub is unreachable")
    smol.sh(f"rm {paths.TOOLS}/{paths.MARKER}")
    output = smol.deploy(spark_index_url="http://me:hunter2hunter2@127.0.0.1:9/simple").exits(1, "spark_index_url")
    assert "hunter2" not in output + smol.sh("journalctl")


def test_a_full_disk_is_named_before_and_during_the_download(smol):
    smol.sh(f"mkdir -p {paths.CHECKPOINTS}; mount -t tmpfs -o size=100m small {paths.CHECKPOINTS}")
    smol.deploy().exits(1, "is too full: the download needs 0.3 GiB")
    filler = f"until ls {REPOSITORY}/blobs/*; do sleep 0.01; done; fallocate -l 100m {paths.CHECKPOINTS}/filler"
    smol.sh(f"mount -o remount,size=300m {paths.CHECKPOINTS}; systemd-run sh -c '{filler}'")
    smol.deploy().exits(1, "filled up during the download")
    assert smol.sh(f"find {paths.CHECKPOINTS} -name '*{paths.PARTIAL}'; umount {paths.CHECKPOINTS}") == ""


def test_a_download_cut_by_a_power_failure_resumes_and_is_served(smol, tmp_path):
    blobs = smol.guest.disk / REPOSITORY.relative_to("/") / "blobs"
    run = smol.deploy().says("Downloading")
    until(lambda: any(size > 10_000_000 for size in partial_sizes(blobs)), every=0.005)
    smol.guest.kill()
    run.exits(1, "The connection was lost")
    (kept,) = partial_sizes(blobs)
    smol.boot()

    output = deploy_from_inside(smol, tmp_path)
    assert f"Resuming model.safetensors at {kept / 1e6:,.0f} MB" in output and "main is commit" in output
    assert "Paris" in smol.ask("What is the capital of France?", temperature=0, max_tokens=16)


@pytest.mark.faults
def test_qwens_template_is_refused_for_it_while_it_goes_on_serving(smol):
    smol.deploy().exits(0)
    start = smol.engine_start()
    short_of_the_template = {"spark_reasoning_parser": "none", "spark_speculative_tokens": 0, "spark_gate": "health"}
    smol.deploy(spark_recipe="qwen3.8", **short_of_the_template).exits(1, "it writes <think>", "spark_recipe to plain")
    assert start and smol.engine_start() == start


@pytest.mark.faults
def test_verify_passes_under_plain_and_says_what_it_left_out(smol):
    smol.deploy().exits(0)
    smol.sparkwright("verify").exits(0, "PASS  answer", "PASS  speed", "`--only tools` runs it")
    smol.sparkwright("verify", "--only", "tools").exits(1, "the server has no tool parser")


@pytest.mark.faults
def test_plain_serves_the_models_own_context(smol):
    smol.deploy(spark_max_model_len=None).exits(0, "a context of 8,192 tokens", "is serving, verified")
    assert json.loads(smol.request("/v1/models"))["data"][0]["max_model_len"] == 8192


@pytest.mark.faults
def test_damaged_weights_are_found_fetched_again_and_finally_pruned(smol):
    smol.deploy().exits(0)
    start, weights = smol.engine_start(), smol.sh(f"realpath {REPOSITORY}/snapshots/*/model.safetensors")
    smol.sh(
        f"touch -r {weights} /run/t; echo rot | dd of={weights} bs=1 seek=99999999 conv=notrunc;"
        f"touch -r /run/t {weights}"
    )
    smol.deploy(spark_max_num_seqs=4).exits(1, "model.safetensors has changed since it was hashed")
    assert smol.engine_start() == start
    smol.deploy(spark_max_num_seqs=4, spark_keep_releases=2).exits(0, "Downloading model.safetensors")

    smol.settings = {"spark_max_model_len": 4096, "spark_keep_releases": 2, "spark_gate": "health"}
    smol.deploy().exits(0)
    smol.sh(f"test -e {weights}")  # the last good release but one needs it
    smol.deploy(spark_max_num_seqs=4).exits(0)
    assert smol.sh(f"find {REPOSITORY} ! -type d") == ""


def partial_sizes(blobs):
    sizes = []
    for partial in blobs.glob(f"*{paths.PARTIAL}"):
        try:
            sizes.append(partial.stat().st_size)
        except FileNotFoundError:  # a small file, just completed
            continue
    return sizes


def deploy_from_inside(box, folder):
    subprocess.run([find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", folder, KIT], check=True)
    settings = scene.settings() | SMOL | {"spark_ca_bundle": "cas.pem"}
    (folder / "inventory").mkdir()
    (folder / "inventory/hosts.yml").write_text(yaml.safe_dump({"sparks": {"hosts": {"@local": settings}}}))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        tar.add(folder, ".")
        tar.add(scene.settings()["spark_ca_bundle"], "inventory/cas.pem")
    uv = f"SSL_CERT_FILE=inventory/cas.pem {paths.TOOLS}/bin/uv"
    script = (
        f"mkdir kit && cd kit && tar x && {uv} venv -q && {uv} pip install -q *.whl && .venv/bin/sparkwright deploy"
    )
    result = box.guest.ssh(f"({script}) 2>&1", archive.getvalue())
    assert result.returncode == 0, result.stdout.decode()
    return result.stdout.decode()
