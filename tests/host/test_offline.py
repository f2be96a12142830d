"""A bare host with no route to anywhere, deployed from a bundle."""

import shutil

import pytest

from host.contract import paths
from tests.host.test_hub import SMOL
from tests.support.box import until

pytestmark = pytest.mark.faults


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

    box.sh("ip route del default; ip route add unreachable 10.0.2.3; ! ip route get 192.0.2.1")
    box.sparkwright("plan").exits(0, f"MB from {bundle}")
    run = box.deploy().says("Sending")
    until(lambda: any((box.guest.disk / paths.BUNDLE.relative_to("/")).glob("wheels/*")))
    run.process.kill()
    box.sh(f"echo rot | dd of={paths.BUNDLE}/packages/Packages conv=notrunc")
    box.deploy().exits(0, "Resuming the transfer at", "is serving, verified")
    assert "Paris" in box.ask("What is the capital of France?", temperature=0, max_tokens=16)
    assert "Sending" not in box.deploy().exits(0) and box.sh(f"test ! -e {paths.BUNDLE}") == ""
    shutil.rmtree(bundle)
