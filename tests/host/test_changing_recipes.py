"""One host goes to the newest vLLM with a drafter, on to another model, and back. The tests run in order."""

import json
import re

import pytest

from benchmarks.rebuild import hub
from host.contract import paths
from rehearsal import scene
from sparkwright import KIT
from tests.host.test_hub import SMOL
from tests.support.vllm import NEWEST, OLDEST, make_drafter, make_standin

pytestmark = pytest.mark.faults
DRAFTER = "any/1-0"  # the scripted hub's name for its folder, with 1 MB of padding
DRAFTERS_FILES = paths.CHECKPOINTS / "models--any--1-0"
DRAFTING = {
    "spark_vllm_version": NEWEST,
    "spark_speculative_method": "dflash",
    "spark_speculative_tokens": 7,
    "spark_draft_model": DRAFTER,
    "spark_hf_endpoint": f"http://127.0.0.1:{hub.PORT}",
    "spark_proxy": None,
}
INSTALLED = f"find {paths.RUNTIMES} {paths.CHECKPOINTS} -type f ! -name '*.pyc' -printf '%p %i %T@\\n' | sort | md5sum"


@pytest.fixture(scope="module")
def box(module_box, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drafter")
    drafter = make_drafter(make_standin(folder / "model", f"--answer={scene.ANSWER}"), folder / "drafter")
    for path in drafter.iterdir():
        module_box.sh(f"mkdir -p /srv/drafter; cat >/srv/drafter/{path.name}", path.read_bytes())
    module_box.sh("cat >/srv/hub.py", (KIT / "benchmarks/rebuild/hub.py").read_bytes())
    module_box.sh("systemd-run --unit hub python3 /srv/hub.py /srv/drafter")
    module_box.deploy().exits(0, "is serving, verified")
    module_box.first = module_box.status()["release"]
    return module_box


def version(box):
    return json.loads(box.request("/version"))["version"]


def test_a_drafter_that_is_not_on_the_hub_is_named(box):
    missing = DRAFTING | {"spark_vllm_version": OLDEST, "spark_draft_model": "no/such"}
    box.deploy(**missing).exits(1, "no/such has no revision main. Correct spark_draft_revision.", "not touched")


def test_the_newest_vllm_serves_with_a_drafter(box):
    box.configure(**DRAFTING | {"spark_draft_model": "/srv/drafter"})  # only the host reaches the hub
    box.sparkwright("plan").exits(0, f"Install vLLM {NEWEST}", "files in /srv/drafter", "RESTARTS", "auth, drafts")
    output = box.deploy(**DRAFTING).exits(0, "is serving, verified")
    box.drafting = box.status()["release"]
    box.assert_serves(box.drafting)
    assert version(box) == NEWEST
    assert re.search(r"^vllm:spec_decode_num_accepted_tokens_total\S* [1-9]", box.request("/metrics"), re.MULTILINE)
    assert all(text in output for text in ("Downloading model.safetensors", "vLLM expects", "drafts: pass")), output
    box.deploy(**DRAFTING).exits(0, "Nothing was changed")


def test_plain_serves_another_model(box):
    box.deploy(**SMOL).exits(0, "is serving, verified")
    assert "Paris" in box.ask("What is the capital of France?", temperature=0, max_tokens=16)
    assert version(box) == OLDEST


def test_each_rollback_is_verified_with_nothing_downloaded_or_installed(box):
    box.sh("systemctl stop hub; ip route del default; ip route add unreachable 10.0.2.3")
    before = box.sh(INSTALLED)
    for release, its_version in ((box.drafting, NEWEST), (box.first, OLDEST)):
        box.sparkwright("rollback").exits(0, release)
        box.assert_serves(release)
        assert version(box) == its_version
    assert box.sh(INSTALLED) == before


def test_the_drafter_and_its_runtime_are_pruned_with_the_last_release_that_needs_them(box):
    assert box.sh(f"find {DRAFTERS_FILES} ! -type d") != ""
    box.deploy(spark_gate="health", spark_keep_releases=2).exits(0)
    assert box.sh(f"find {DRAFTERS_FILES} ! -type d") == ""
    assert len(box.sh(f"ls {paths.RUNTIMES}").split()) == 1
