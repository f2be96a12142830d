"""Faults in what is deployed: the runtime, the weights, the engine's start, and the way back."""

import platform
import re
import shutil

import pytest

from host.contract import paths
from host.contract.servers import MAIN
from rehearsal import scene
from sparkwright.release import locks
from tests.support.box import ANSWERS_EMPTY, until

pytestmark = pytest.mark.faults
LOCK = locks.name("0.27.1", platform.machine())


def deploy_with_lock(box, text):
    box.configure()
    (box.inventory / "locks").mkdir()
    (box.inventory / "locks" / LOCK).write_text(text)
    return box.sparkwright("deploy")


def test_a_crash_at_start_is_reported_with_its_log_lines_and_rolled_back(box):
    box.sh(f"cp -r {scene.MODEL} /srv/odd")
    box.sh("""sed -Ei 's/("num_hidden_layers": )[0-9]+/\\19/' /srv/odd/config.json""")  # more than it has weights for
    box.deploy(spark_model="/srv/odd").exits(
        1, "crashed while starting", "weights were not initialized", f"Release {box.good} is serving, verified."
    )


@pytest.mark.parametrize(("compiler", "status"), [("while :; do :; done", 0), ("sleep 99", 1)], ids=["busy", "stuck"])
def test_a_start_is_not_timed_out_while_a_compiler_makes_progress(box, compiler, status):
    run = box.deploy(spark_start_timeout=5, spark_gate="health", spark_max_num_seqs=3).says("Starting release")
    cgroup = f"/sys/fs/cgroup/system.slice/{MAIN.unit}/cgroup.procs"
    until(box.engine_start, every=0.05)
    box.sh(
        f"cp /bin/sh /var/tmp/cicc; sh -c 'echo $$ >{cgroup}; exec /var/tmp/cicc -c \"{compiler}\"' >/dev/null 2>&1 &"
    )
    run.exits(status, "not ready after 5 s" if status else "is serving, verified")


def test_corrupt_or_unreadable_weights_are_refused(box):
    start = box.engine_start()
    box.sh(f"cp -r {scene.MODEL} /srv/cut; truncate -s -100 /srv/cut/model.safetensors")
    box.deploy(spark_model="/srv/cut").exits(1, "model.safetensors is damaged", "nothing was stopped")
    box.sh(f"cp -r {scene.MODEL} /srv/private; chmod 600 /srv/private/model.safetensors")
    box.deploy(spark_model="/srv/private").exits(1, "The service cannot read the checkpoint")
    assert box.engine_start() == start


def test_a_wrong_wheel_hash_stops_the_install(box):
    start, runtimes = box.engine_start(), box.sh(f"ls {paths.RUNTIMES}")
    lock = (locks.SHIPPED / LOCK).read_text()
    wrong = re.sub(r"(?m)^(six==\S+)( \\\n +--hash=\S+)+", rf"\1 --hash=sha256:{'0' * 64}", lock)
    assert wrong != lock
    deploy_with_lock(box, wrong).exits(1, "does not match its hash in the lock", "The server was not touched")
    assert (box.engine_start(), box.sh(f"ls {paths.RUNTIMES}")) == (start, runtimes)


def test_a_disk_that_fills_during_the_install_is_named_and_cleared(box):
    start = box.engine_start()
    box.sh(f"mkdir -p {paths.UV_CACHE}; mount -t tmpfs -o size=50m small {paths.UV_CACHE}")
    deploy_with_lock(box, (locks.SHIPPED / LOCK).read_text() + "\n").exits(1, "The disk is full")
    assert box.sh(f"ls {paths.UV_CACHE}; umount {paths.UV_CACHE}") == ""
    assert box.engine_start() == start


def test_a_rollback_to_a_broken_release_leaves_the_current_one(box):
    box.sh(f"cp -r {scene.MODEL} /srv/older")
    box.deploy(spark_model="/srv/older", spark_gate="health").exits(0)
    older = box.status()["release"]
    box.deploy().exits(0)

    box.sh("mv /srv/older /srv/moved")
    box.sparkwright("rollback").exits(1, f"Release {older} was refused", "is missing", f"{box.good} is serving")

    # Broken in a way that shows only once it starts.
    crash = b"import os, sys; {'serve', '/srv/older'} <= set(sys.argv) and os.abort()"
    box.sh(f"mv /srv/moved /srv/older; cd {paths.RUNTIMES}/*/lib/*/site-packages; cat >crash.pth", crash)
    box.sparkwright("rollback", older).exits(1, "crashed while starting", f"Release {box.good} is serving, verified.")
    assert older not in box.status()["good_releases"]


def test_when_the_way_back_is_broken_too_the_host_says_so_and_keeps_trying(box):
    box.sh(f"chmod 600 {scene.MODEL}/tokenizer.json")
    box.deploy(**ANSWERS_EMPTY).exits(1, f"Going back to {box.good} failed too", "Nothing is serving now.")
    box.sparkwright("status").exits(1, "NOT SERVING", "failed too")
    box.sh(f"chmod 644 {scene.MODEL}/tokenizer.json")
    until(lambda: box.status()["healthy"], every=2)
    assert box.ask() == scene.ANSWER


@pytest.mark.parametrize(("version", "newest_wheels"), [("0.27.0", "2026-08-16")])
def test_another_vllm_version_is_verified_or_rolled_back(box, version, newest_wheels):
    box.deploy(spark_vllm_version=version).exits(2, f"sparkwright lock {version}")
    box.sparkwright("lock", version, "--exclude-newer", newest_wheels).exits(0, "wheels")
    box.sparkwright("deploy").exits(0, "is serving, verified")
    assert version in box.request("/version")
    assert len(box.sh(f"ls {paths.RUNTIMES}").split()) == 2
    shutil.rmtree(box.inventory / "locks")
