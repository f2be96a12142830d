"""One host goes through each later vLLM with a drafter, on to another model, and back. The tests run in order."""

import pytest

from host.contract import paths
from sparkwright import KIT
from tests.host.test_hub import SMOL
from tests.support import drafting
from tests.support.drafting import FROM_A_FOLDER, FROM_THE_HUB
from tests.support.vllm import NEWEST, OLDEST

pytestmark = pytest.mark.faults
DRAFTERS_FILES = paths.CHECKPOINTS / "models--any--1-0"
INSTALLED = f"find {paths.RUNTIMES} {paths.CHECKPOINTS} -type f ! -name '*.pyc' -printf '%p %i %T@\\n' | sort | md5sum"

FAST = {"spark_recipe": "qwen3.8-fast", "spark_vllm_version": None}  # the recipe's own
RELEASED = "0.35.0"  # that recipe's vLLM in commit ccd378c. Its other settings are unchanged


@pytest.fixture(scope="module")
def box(module_box, tmp_path_factory):
    drafting.place_drafter(module_box, drafting.make(tmp_path_factory.mktemp("drafter")))
    module_box.sh("cat >/srv/hub.py", (KIT / "benchmarks/rebuild/hub.py").read_bytes())
    module_box.sh("systemd-run --unit hub python3 /srv/hub.py /srv/drafter")
    module_box.first = module_box.serving(spark_keep_releases=4).good
    return module_box


def test_a_drafter_that_is_not_on_the_hub_is_named(box):
    missing = FROM_THE_HUB | {"spark_vllm_version": OLDEST, "spark_draft_model": "no/such"}
    box.deploy(**missing).exits(1, "no/such has no revision main. Correct spark_draft_revision.", "not touched")


def test_an_inventory_that_names_the_released_vllm_still_deploys(box):
    output = box.deploy(**FROM_THE_HUB | FAST | {"spark_vllm_version": RELEASED}).exits(0, "is serving, verified")
    box.released = box.status()["release"]
    assert all(text in output for text in ("Downloading model.safetensors", "budget: pass", "drafts: pass")), output
    assert box.vllm_version() == RELEASED


def test_the_fast_recipe_moves_it_to_the_newest_vllm(box):
    box.configure(**FROM_A_FOLDER | FAST)  # only the host reaches the hub
    box.sparkwright("plan").exits(0, f"Install vLLM {NEWEST}", "files in /srv/drafter", "RESTARTS", "auth, drafts")
    output = box.deploy(**FROM_THE_HUB | FAST).exits(0, "is serving, verified")
    box.drafting = box.status()["release"]
    box.assert_serves(box.drafting)
    drafting.assert_drafts_on_the_newest(box)
    assert all(text in output for text in ("vLLM expects", "drafts: pass")), output
    box.deploy(**FROM_THE_HUB | FAST).exits(0, "Nothing was changed")


def test_plain_serves_another_model(box):
    box.deploy(**SMOL).exits(0, "is serving, verified")
    assert "Paris" in box.ask("What is the capital of France?", temperature=0, max_tokens=16)
    assert box.vllm_version() == OLDEST


def test_each_rollback_is_verified_with_nothing_downloaded_or_installed(box):
    box.sh("systemctl stop hub; ip route del default; ip route add unreachable 10.0.2.3")
    before = box.sh(INSTALLED)
    for release, its_version in ((box.drafting, NEWEST), (box.released, RELEASED), (box.first, OLDEST)):
        box.sparkwright("rollback").exits(0, release)
        box.assert_serves(release)
        assert box.vllm_version() == its_version
    assert box.sh(INSTALLED) == before


def test_the_drafter_and_its_runtimes_are_pruned_with_the_last_release_that_needs_them(box):
    assert box.sh(f"find {DRAFTERS_FILES} ! -type d") != ""
    box.deploy(spark_gate="health", spark_keep_releases=2).exits(0)
    assert box.sh(f"find {DRAFTERS_FILES} ! -type d") == ""
    assert len(box.sh(f"ls {paths.RUNTIMES}").split()) == 1
