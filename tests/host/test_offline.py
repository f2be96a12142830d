"""A bare host with no route to anywhere, deployed from a bundle."""

import shutil
import subprocess
import sys

import pytest

from benchmarks.rebuild import hub
from host.contract import paths
from rehearsal import scene
from tests.host.test_hub import SMOL
from tests.support import drafting
from tests.support.box import until
from tests.support.vllm import NEWEST

pytestmark = pytest.mark.faults
CUT_OFF = "ip route del default; ip route add unreachable 10.0.2.3; ! ip route get 192.0.2.1"


def test_a_bare_host_with_no_route_deploys_from_a_bundle(new_box, tmp_path):
    box, bundle = new_box("offline"), tmp_path / "bundle"
    box.settings = SMOL | {"spark_bundle": str(bundle)}
    box.configure()
    before = box.everything()
    box.sparkwright("bundle", bundle).exits(0, "with Python 3.13")

    (victim,) = (bundle / "wheels").glob("six-*")
    victim.write_bytes(victim.read_bytes()[::-1])
    box.deploy().exits(1, f"{victim} is damaged")
    assert box.everything() == before
    assert box.sparkwright("bundle", bundle).exits(0, victim.name).count(".whl") == 1

    box.sh(CUT_OFF)
    box.sparkwright("plan").exits(0, f"MB from {bundle}")
    run = box.deploy().says("Sending")
    until(lambda: any((box.guest.disk / paths.BUNDLE.relative_to("/")).glob("wheels/*")))
    run.process.kill()
    box.sh(f"echo rot | dd of={paths.BUNDLE}/packages/Packages conv=notrunc")
    box.deploy().exits(0, "Resuming the transfer at", "is serving, verified")
    assert "Paris" in box.ask("What is the capital of France?", temperature=0, max_tokens=16)
    assert "Sending" not in box.deploy().exits(0) and box.sh(f"test ! -e {paths.BUNDLE}") == ""
    shutil.rmtree(bundle)


def test_a_bundle_brings_the_newest_vllm_and_a_drafter(new_box, tmp_path):
    box, bundle = new_box("offline-newest"), tmp_path / "bundle"
    scene.place_standin(box.guest)
    box.settings = drafting.FROM_THE_HUB | {"spark_bundle": str(bundle), "spark_max_model_len": 4096}
    box.configure()
    with subprocess.Popen([sys.executable, hub.__file__, drafting.make(tmp_path)]) as scripted_hub:
        try:
            box.sparkwright("bundle", bundle).exits(0, f"vllm-{NEWEST}")
        finally:
            scripted_hub.kill()

    box.sh(CUT_OFF)
    box.deploy().exits(0, "Sending", "drafts: pass", "is serving, verified")
    assert box.ask() == scene.ANSWER
    drafting.assert_drafts_on_the_newest(box)
    shutil.rmtree(bundle)
