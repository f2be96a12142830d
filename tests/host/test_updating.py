"""`sparkwright update`, with real apt and dpkg. The tests run in order, on one host."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

import checks
from host.contract import paths
from rehearsal import scene
from tests.support.apt_repository import Repository
from tests.support.box import until
from tests.support.people import Person, answer_of

pytestmark = pytest.mark.faults

KERNELS, BAD_KERNEL = "linux-image-nvidia-hwe-24.04", "linux-image-7.0.0-1024-nvidia"
CHECKED = ["health", "answer"]
BREAKS_VLLM = "import os, sys\nif any(word.endswith('/vllm') for word in sys.orig_argv):\n    os.abort()\n"
HOLDS_APT = 'DPkg::Post-Invoke {"while [ -e /run/apt-held ]; do sleep 0.1; done";};'
FWUPDMGR = """#!/bin/sh
echo "$*" >>/var/tmp/fwupdmgr.log
case $1 in
    get-updates) echo '{"Devices": [{"Name": "Embedded Controller", "Version": "1", "Releases": [{"Version": "2"}]}]}';;
    upgrade) sleep 1;;
esac
"""


@pytest.fixture(scope="module")
def host(module_box):
    skipped = [name for name in checks.NAMES if name not in CHECKED]
    module_box.settings |= {"spark_bind": "0.0.0.0", "spark_gate": CHECKED, "spark_skip_checks": skipped}
    module_box.deploy().exits(0)
    module_box.good = module_box.status()["release"]
    return module_box


@pytest.fixture(scope="module")
def repository(host):
    repository = Repository(host)
    for name in ("lab-tool", "lab-library", KERNELS):
        repository.publish(name, "1", files={f"/usr/share/{name}/version": "1"})
    repository.install("lab-tool", "lab-library", KERNELS)
    return repository


def boot_id(host):
    return host.sh("cat /proc/sys/kernel/random/boot_id")


def record(host):
    """Read from outside, which is quick enough to catch a short phase."""
    return json.loads((host.guest.disk / paths.UPDATE_RECORD.relative_to("/")).read_text())


def test_a_known_bad_kernel_is_refused_and_the_printed_hold_lets_the_rest_through(host, repository):
    host.sparkwright("update").exits(0, "up to date")
    repository.publish(BAD_KERNEL, "1")
    repository.publish(KERNELS, "2", depends=BAD_KERNEL)
    repository.publish("lab-tool", "2", postinst="touch /run/reboot-required")
    engine = host.engine_start()
    output = host.sparkwright("update", "--yes").exits(1, "is refused", "7.0.0-1024-nvidia resets the box")
    assert output.index(BAD_KERNEL) < output.index("lab-tool: 1 -> 2") < output.index("A REBOOT follows")
    host.sh(re.search("sudo (apt-mark hold .*)", output)[1])
    assert BAD_KERNEL not in host.sparkwright("update", "--dry").exits(0, "lab-tool: 1 -> 2", "Held")
    assert (repository.version("lab-tool"), host.engine_start()) == ("1", engine)


def keep_asking(ann, done):
    """While the box is down a request finds no connection, and is sent again. Any other error fails."""
    answers = []
    while not done.is_set():
        try:
            answers.append(ann.ask())
        except openai.APIConnectionError:
            answers.append(None)
        time.sleep(1)
    return answers


def test_an_update_with_a_reboot_cuts_no_reply(host, repository):
    ann, done = Person(f"http://127.0.0.1:{host.guest.forward(8000)}", host.sh(f"cat {paths.KEYS}")), threading.Event()
    ann.openai, boot = ann.openai.with_options(max_retries=0), boot_id(host)
    host.sh("touch /run/apt-held; cat >/etc/apt/apt.conf.d/99-held", HOLDS_APT.encode())
    with ThreadPoolExecutor() as pool:
        answers = pool.submit(keep_asking, ann, done)
        try:
            run = host.sparkwright("update").says("for a baseline")
            with host.apt_at_work():
                run.says("Waiting for apt")
                host.sparkwright("start").exits(0)
                host.sparkwright("rollback", host.good).exits(1, "is updating the system")
            run.says("Setting up dpkg-repack")
            long_reply = pool.submit(answer_of, ann.think(2500))
            host.signal_engine_core("STOP")  # so that the reply still runs when the update comes to drain
            host.sh("rm /run/apt-held")
            run.says("running replies of (api-keys)")
            host.signal_engine_core("CONT")
            assert long_reply.result() == scene.ANSWER
            run.exits(0, "Rebooting", "package lab-tool: 1 -> 2", "OK    system", "and rebooted. Its servers answer")
            time.sleep(2)
        finally:
            done.set()
    assert set(answers.result()) == {scene.ANSWER, None} and answers.result()[-1] == scene.ANSWER
    assert boot_id(host) != boot and repository.version("lab-tool") == "2"
    host.assert_serves(host.good)
    host.sparkwright("update").exits(0, "up to date")


def test_a_package_that_breaks_the_engine_is_named_and_the_printed_way_back_works(host, repository):
    library = host.sh("python3 -c 'import os; print(os.path.dirname(os.__file__))'")
    repository.publish("lab-helper", "1")
    repository.publish("lab-library", "2", "lab-helper", files={f"{library}/sitecustomize/__init__.py": BREAKS_VLLM})
    output = host.sparkwright("update").exits(1, "The update FAILED", "has not come back", "packages changed on")
    assert "lab-library: 1 -> 2" in output.partition("FAILED")[2] and "no longer to be had" not in output
    install, reboot = re.findall(r"^  sudo (.*)", output.partition("To go back")[2], re.MULTILINE)
    host.sh(f"yes | {install}")
    assert reboot == "reboot" and [repository.version(name) for name in ("lab-library", "lab-helper")] == ["1", ""]
    host.reboot()
    until(lambda: host.status()["verified"], every=2)  # by itself
    host.assert_serves(host.good)


def kill_once_in(host, phase):
    until(lambda: (now := record(host))["phase"] == phase and now["tries"], every=0.005)
    (next(host.guest.cgroup.rglob(paths.UPDATE_UNIT)) / "cgroup.kill").write_text("1")


def test_a_kill_in_each_phase_and_a_power_cut_in_dpkg_are_survived_with_no_controller(host, repository):
    pause = "sleep 1; [ ! -e /var/tmp/once ] || { rm /var/tmp/once; touch /run/paused; sleep 600; }"
    repository.publish("lab-library", "3", postinst=pause)
    repository.publish("lab-tool", "3")
    host.sh(f"install /dev/stdin /usr/local/bin/fwupdmgr; touch /var/tmp/once; dpkg -P {KERNELS}", FWUPDMGR.encode())
    run = host.sparkwright("update", "--firmware").says("Embedded Controller: 1 -> 2")
    kill_once_in(host, "baseline")
    run.process.kill()
    for phase in ("downloading", "stopping", "installing"):
        kill_once_in(host, phase)
    until(lambda: host.guest.ssh("test -e /run/paused").returncode == 0)
    repository.publish("lab-tool", "4")
    host.sh("apt-get -qq update")  # as apt's own timer may
    host.guest.kill()
    host.boot()
    for phase in ("flashing", "rebooting", "starting", "verifying"):
        kill_once_in(host, phase)
    until(lambda: record(host)["phase"] == "ended")
    host.assert_serves(host.good)
    assert [repository.version(name) for name in ("lab-library", "lab-tool")] == ["3", "3"]
    assert "The engine was not started" in str(host.status()["events"])  # on the half-installed system
    assert "upgrade --assume-yes --no-reboot-check" in host.sh("cat /var/tmp/fwupdmgr.log")
    host.sparkwright("update").exits(0, "Following the update", "Updated 2 packages, and rebooted")
    host.sparkwright("update", "--dry").exits(0, "lab-tool: 3 -> 4")
