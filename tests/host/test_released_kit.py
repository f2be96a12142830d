"""A host that commit 639a654 deployed, in the hands of today's kit. The tests run in order."""

import io
import json
import re
import shutil
import subprocess
import zipfile

import pytest

from host.contract import paths
from host.contract.keys import hashed
from host.contract.servers import MAIN
from rehearsal import scene
from sparkwright import KIT
from tests.host.test_offline import CUT_OFF
from tests.released.stored import COMMIT, broken_fields, stored
from tests.support.box import BIN, RESTARTING, until
from tests.support.old_kits import OldKit, leave_only_the_runtime

pytestmark = pytest.mark.faults


@pytest.fixture(scope="module")
def old_kit(tmp_path_factory):
    return OldKit(COMMIT, tmp_path_factory.mktemp("old-kit"))


@pytest.fixture(scope="module")
def old_box(new_box, installed_disk, old_kit):
    """Deployed and verified by the released kit. `before` is its status then, and `keys` its keys file."""
    box = new_box("released", [installed_disk])
    leave_only_the_runtime(box)
    scene.place_standin(box.guest)
    box.settings["spark_max_model_len"] = 4096  # shortens the warm-up of each start
    box.configure()
    old_kit(box, "deploy").exits(0, "is serving, verified")
    old_kit(box, "verify", "--only", "health,go_task,speed").exits(0)
    box.before = json.loads(old_kit(box, "status", "--json").exits(0))[box.guest.name]
    box.keys = box.sh(f"cat {paths.KEYS}")
    return box


def printed(box, *command):
    """Standard output alone, as a user's script would read it."""
    done = subprocess.run([BIN / "sparkwright", *command, "--json", "-i", box.inventory], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)[box.guest.name]


def printed_by_connect(box):
    connect = box.sparkwright("connect", "--json").says("until you press Ctrl-C")
    connect.process.terminate()  # not SIGINT, which a test run in the background ignores
    connect.process.wait()
    (line,) = [line for line in connect.output.splitlines() if line.startswith("{")]
    return json.loads(line)


def assert_prints_the_released_fields(box):
    for command in ("status", "doctor"):
        assert broken_fields(stored(f"printed/{command}.json")["spark1"], printed(box, command), command) == []
    # Names only: whether a package setting is null depends on the machine that runs the tests.
    assert stored("printed/settings.json")["spark1"].keys() <= printed(box, "settings").keys()
    fields = printed_by_connect(box)
    assert broken_fields(stored("printed/connect.json"), fields, "connect") == []
    assert fields["api_key"] == box.sh(f"cat {paths.OWNER_KEY} || cat {paths.KEYS}")


def supervisor_is_from(box, source):
    program = zipfile.ZipFile(io.BytesIO(box.guest.ssh(f"cat {paths.PROGRAM}").stdout))
    # The packer moves __main__.py to the top, and empties host/__init__.py.
    modules = [name for name in program.namelist() if name.startswith("host/") and program.read(name)]
    assert modules
    return all((source / name).exists() and (source / name).read_bytes() == program.read(name) for name in modules)


def test_it_was_the_old_code_that_deployed(old_box, old_kit):
    """Today's kit is installed in the same Python, and could have been imported in its place."""
    assert supervisor_is_from(old_box, old_kit.source)
    assert not supervisor_is_from(old_box, KIT)


def test_todays_kit_looks_at_it_and_changes_nothing(old_box):
    box = old_box
    files, start = box.everything(), box.engine_start()
    box.sparkwright("status").exits(0, box.before["release"])
    box.sparkwright("plan").exits(0, "must pass health, go_task")
    box.sparkwright("logs", "--lines", "5000").exits(0, "Application startup complete")
    assert_prints_the_released_fields(box)
    assert (box.everything(), box.engine_start()) == (files, start)
    box.sparkwright("bench", "--prompt-tokens=64", "--concurrency=1", "--output-tokens=4").exits(0, "4 tokens a reply")


def test_after_a_refused_upgrade_its_next_start_is_behind_the_door(old_box):
    box, start = old_box, old_box.engine_start()
    box.deploy(spark_extra_args="--stop-here").exits(1, "nothing was stopped")
    assert box.engine_start() == start and box.ask() == scene.ANSWER
    box.sh(f"systemctl kill --signal KILL {MAIN.unit}")
    until(lambda: box.engine_start() not in ("", start), 60)
    assert box.ask() == scene.ANSWER
    assert box.status()["release"] == box.before["release"]


def test_it_is_upgraded_rolled_back_and_verified_with_its_key_and_history(old_box):
    box, old_release = old_box, old_box.before["release"]
    box.deploy(**RESTARTING).exits(0, "Starting release", "is serving, verified")
    assert supervisor_is_from(box, KIT)
    new_release = box.status()["release"]
    assert new_release != old_release
    box.assert_serves(new_release)
    assert_prints_the_released_fields(box)

    box.sparkwright("rollback").exits(0, f"Release {old_release} is serving, verified.")
    box.assert_serves(old_release)
    report = printed(box, "verify", "--only", "health,go_task")
    earlier = box.before["last_verification"]
    assert (report["passed"], report["ran_on"]["release"]) == (True, old_release)
    assert report["compared_with"] == earlier["at"]
    assert earlier.items() <= report["history"][0].items()

    status = printed(box, "status")
    *kept, _refused, upgrade, rollback = status["activations"]
    for then, now in zip(box.before["activations"], kept, strict=True):
        assert then.items() <= now.items()
    assert (upgrade["release"], upgrade["outcome"]) == (new_release, "confirmed")
    assert (rollback["release"], rollback["outcome"]) == (old_release, "confirmed")
    assert status["good_releases"] == [old_release, new_release]
    assert box.sh(f"cat {paths.KEYS}") == box.keys


def test_its_older_guard_refuses_named_keys_and_their_hashes_and_the_kit_says_so(old_box):
    box = old_box
    key = re.search(r"sk-\w+", box.sparkwright("keys", "add", "ann").exits(1, "REFUSES the keys of ann"))[0]
    box.sparkwright("status").exits(1, "REFUSES the keys of ann")
    assert box.ask() == scene.ANSWER and printed_by_connect(box)["api_key"] == box.keys
    ask = 'python3 -c \'import http.client as h; c = h.HTTPConnection("127.0.0.1:8000");'
    ask += 'c.request("GET", "/v1/models", headers={"x-api-key": input()}); print(c.getresponse().status)\''
    assert [box.sh(ask, each.encode()) for each in (key, hashed(key.encode()), box.keys)] == ["401", "401", "200"]
    box.sparkwright("keys", "revoke", "ann").exits(0)


def test_the_old_kit_cannot_replace_todays_supervisor(old_box, old_kit):
    start = old_box.engine_start()
    old_kit(old_box, "deploy").exits(1, "8000 is taken by haproxy")
    old_box.configure(spark_port=8001)
    old_kit(old_box, "deploy").exits(1, "supervisor.pyz.new")
    old_kit(old_box, "status").exits(0, "is serving, verified")
    assert supervisor_is_from(old_box, KIT) and old_box.engine_start() == start


def test_its_bundle_deploys_with_no_network_though_the_locks_have_moved(new_box, old_kit, tmp_path):
    box, bundle = new_box("released-bundle"), tmp_path / "bundle"
    scene.place_standin(box.guest)
    box.settings = {"spark_max_model_len": 4096, "spark_speculative_tokens": 0}
    box.configure()
    old_kit(box, "bundle", bundle, with_its_own_locks=True).exits(0)

    box.sh("apt-get update; apt-get install --yes --download-only --no-install-recommends haproxy")
    box.sh(f"mkdir /root/debs; mv /var/cache/apt/archives/*.deb /root/debs; {CUT_OFF}")
    box.deploy(spark_bundle=str(bundle)).exits(1, "does not hold haproxy", "run `sparkwright bundle` on it again")
    box.sh("DEBIAN_FRONTEND=noninteractive dpkg --install /root/debs/*.deb")
    output = box.deploy(spark_bundle=str(bundle)).exits(0, "not those that this kit pins", "is serving, verified")
    assert "Warning: apt" not in output and box.ask() == scene.ANSWER
    assert "Sending" not in box.deploy(spark_bundle=str(bundle)).exits(0)
    shutil.rmtree(bundle)
