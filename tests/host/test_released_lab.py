"""A server with HTTPS that is its own router, as commit ccd378c deployed it, gets the door. The tests run in order."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from host.contract import paths
from roles import door
from sparkwright.settings import people
from tests.support.box import until
from tests.support.certificates import Authority
from tests.support.fleet import Fleet
from tests.support.lab import METRICS, SMALL, WATCHED, Lab, accepts_connections
from tests.support.old_kits import OldKit, leave_only_the_runtime

pytestmark = pytest.mark.faults
HTTPS, ROUTER = "https://spark:8443/v1", "https://spark:8080/v1"
FORMER_FILES = " ".join(map(str, [*door.FORMER_HTTPS, *door.FORMER_ROUTER]))


@pytest.fixture(scope="module")
def old_kit(tmp_path_factory):
    return OldKit("ccd378c", tmp_path_factory.mktemp("old-kit"))


@pytest.fixture(scope="module")
def old_lab(new_box, installed_disk, old_kit, tmp_path_factory):
    """Its inventory has it in both groups. `key` is a named one, and `release` is the old kit's."""
    lab = Lab(new_box("released-lab", [installed_disk]), Authority(tmp_path_factory.mktemp("authority")))
    leave_only_the_runtime(lab)
    lab.furnish()
    settings = SMALL | WATCHED | lab.authority.issue("127.0.0.1")
    Fleet(lab.inventory, [lab], [lab], **settings, spark_bind="0.0.0.0", spark_metrics_port=9840).configure()
    old_kit(lab, "deploy").exits(0, "1 of 1 servers")
    lab.key = json.loads(old_kit(lab, "keys", "add", "ann", "--json").exits(0).splitlines()[0])["api_key"]
    shutil.copy(old_kit.inventory / people.FILE, lab.inventory)
    lab.release, lab.routers_key = lab.status()["release"], lab.sh(f"cat {paths.ROUTER_KEYS}")
    assert_answers_at_its_addresses(lab)
    return lab


def assert_answers_at_its_addresses(lab):
    for url, key in (HTTPS, lab.key), (ROUTER, lab.key), (ROUTER, lab.routers_key):
        assert lab.post(lab.from_outside(url), key, max_tokens=1).ok
    assert not accepts_connections(lab, 8000)
    assert json.loads(lab.request("/v1/models"))["data"], "on the host itself, the plain port is open"


def haproxy_units(lab):
    """But for the package's own, which that kit left running idle."""
    return set(lab.sh("ps -C haproxy -o unit:64=").split()) - {"haproxy.service"}


def test_a_refused_upgrade_leaves_it_answering(old_lab):
    lab, start = old_lab, old_lab.engine_start()
    lab.sparkwright("plan").exits(0, "Set up the door", "Load the router")
    (mistake := lab.inventory / "host_vars" / f"{lab.guest.name}.yml").parent.mkdir()
    mistake.write_text("spark_extra_args: --stop-here")
    lab.sparkwright("deploy").exits(1, "nothing was stopped")
    mistake.unlink()
    assert lab.engine_start() == start and lab.status()["network_url"] == "https://127.0.0.1:8443"
    assert_answers_at_its_addresses(lab)


def test_it_is_upgraded_on_the_same_addresses_and_no_reply_is_cut(old_lab):
    lab, url = old_lab, old_lab.from_outside(HTTPS)
    run = lab.sparkwright("deploy").says("Checking release")
    with lab.held_in("checking"):
        stream = lab.post(url, lab.key, stream=True, max_tokens=3000, thinking_token_budget=-1)
        lab.signal_engine_core("STOP")
    run.says("for the running replies of someone (1)")
    lab.signal_engine_core("CONT")
    assert stream.text.endswith("data: [DONE]\n\n")
    until(lambda: lab.phase() == "starting" and lab.engine_start())
    assert lab.post(url, lab.key, max_tokens=1).ok, "it waits at the door"
    run.exits(0, "1 of 1 servers", "https://127.0.0.1:8443/v1")
    assert_answers_at_its_addresses(lab)
    until(lambda: haproxy_units(lab) == {paths.DOOR_UNIT}, 10)
    assert not lab.sh(f"ls {FORMER_FILES} 2>/dev/null || true")
    lab.sparkwright("status").exits(0)
    lab.sparkwright("plan").exits(0, "Nothing to change")
    assert lab.usage()["ann"]["requests"] == 8


def test_it_rolls_back_to_its_old_release_behind_the_door(old_lab):
    lab = old_lab
    run = lab.sparkwright("rollback").says("Starting release")
    with ThreadPoolExecutor() as pool:
        waiting = pool.map(lambda url: lab.post(url, lab.key, max_tokens=1).ok, map(lab.from_outside, (HTTPS, ROUTER)))
        assert list(waiting) == [True, True]
    run.exits(0, f"Release {lab.release} is serving, verified.")
    assert_answers_at_its_addresses(lab)
    bearer = {"Authorization": f"Bearer {lab.key}"}
    assert requests.get(lab.from_outside(METRICS), headers=bearer, verify=lab.authority.file).ok


def test_uninstall_removes_the_door_and_what_is_left_of_the_former_units(old_lab):
    lab = old_lab
    lab.sh(f"touch {FORMER_FILES}")
    assert "Kept /etc" not in lab.sparkwright("uninstall").exits(0)
    assert not lab.sh(f"find /etc -name 'sparkwright*'; pgrep haproxy || true; ls {paths.RUN} 2>/dev/null || true")
