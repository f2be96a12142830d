"""Revocations and records that have to outlast a deploy, a full disk, a reboot and a rebuild."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
import requests

from host.contract import paths
from sparkwright import backup_file
from tests.support.box import BIN, Run, until
from tests.support.certificates import Authority
from tests.support.fleet import Fleet
from tests.support.lab import SMALL, Lab

pytestmark = pytest.mark.faults
KEYS_ONLY = """
from pyinfra import host
from pyinfra.operations import server
from sparkwright import roles

deployment = roles.preflight.admit(roles.target_of(host))
roles.base.take_lease()
roles.base.apply(deployment)
server.shell("while test -e /run/hold; do sleep 0.1; done", name="Hold")
roles.keys.apply(deployment)
"""


@pytest.fixture(scope="module")
def lab(new_box, installed_disk, tmp_path_factory):
    """With none of the lab's options, and a context that the warm-up once overflowed."""
    lab = Lab(new_box("keys", [installed_disk]), Authority(tmp_path_factory.mktemp("authority")))
    lab.settings = SMALL | {"spark_max_model_len": 1024, "spark_bind": "0.0.0.0"}
    lab.furnish()
    lab.deploy().exits(0, "is serving, verified")
    return lab


def answer_to(box, person, port=8000):
    return box.post(box.from_outside(f"http://spark:{port}/v1"), person["api_key"], max_tokens=1).status_code


def test_usage_outlasts_a_reboot_with_no_named_key(lab):
    lab.ask()
    lab.reboot()
    lab.assert_serves(lab.status()["release"])
    assert lab.usage()["(api-keys)"]["requests"] == 2


def deploy_keys(inventory, folder):
    """Its steps up to the keys, which need no engine. It waits while the host has the file /run/hold."""
    (folder / "keys_only.py").write_text(KEYS_ONLY)
    return Run([BIN / "pyinfra", "-y", inventory, folder / "keys_only.py"])


def test_a_key_is_revoked_while_a_deploy_runs(lab, tmp_path):
    ann = lab.add("ann")
    lab.sh("touch /run/hold")
    deploy = deploy_keys(lab.inventory, tmp_path).says("Hold")
    try:
        lab.sparkwright("keys", "revoke", "ann").exits(0, "Revoked the key of ann")
        bob = lab.add("bob")
    finally:
        lab.sh("rm /run/hold")
    deploy.exits(0, "key of ann was revoked", "bob stays in")
    assert (answer_to(lab, ann), answer_to(lab, bob)) == (401, 200)
    lab.sparkwright("plan").exits(0, "Nothing to change")


def test_a_key_expires_with_no_controller_and_no_deploy_brings_it_back(lab):
    soon = (datetime.now(UTC) + timedelta(seconds=20)).isoformat()
    gil = json.loads(lab.sparkwright("keys", "add", "gil", "--expires", soon, "--json").exits(0).split("\n")[0])
    assert answer_to(lab, gil) == 200
    until(lambda: answer_to(lab, gil) == 401, 40, every=1)
    assert datetime.now(UTC) >= datetime.fromisoformat(gil["expires"])
    assert re.search(r"gil .* UTC, expired +\d{4}", lab.sparkwright("keys", "list").exits(0))
    lab.deploy().exits(0, "The key of gil has expired")
    assert answer_to(lab, gil) == 401
    lab.sparkwright("keys", "revoke", "gil").exits(0)


def test_a_deploy_without_the_vaults_password_takes_nothing_away(lab):
    lab.deploy(spark_heartbeat_url="http://127.0.0.1:9999/beat").exits(0)
    lab.configure()
    (lab.inventory / "group_vars/sparks.yml").write_text("$ANSIBLE_VAULT;1.1;AES256\n00\n")
    for command in ("plan", "deploy"):
        lab.sparkwright(command).exits(1, "would turn off alerts. Use --vault-password-file")
    lab.sh(f"systemctl is-active {paths.ALERTS_UNIT}")
    lab.deploy().exits(0)


def test_the_firewalls_table_comes_back_after_a_flush(lab):
    rules = lab.sh("nft list table inet sparkwright")
    lab.sh("nft flush ruleset")
    until(lambda: lab.sh("nft list ruleset") == rules, 30, every=1)


def test_a_key_is_revoked_on_a_full_disk(lab):
    cat, dan, folder = lab.add("cat"), lab.add("dan"), paths.KEYS.parent
    lab.sh(f"cp -a {folder} /run/keys; mount -t tmpfs -o size=1m,mode=755 full {folder}; cp -a /run/keys/. {folder}")
    try:
        lab.sh(f"! cat /dev/zero >{folder}/filler")
        assert answer_to(lab, cat) == 200
        lab.sparkwright("keys", "revoke", "cat").exits(0, "Revoked the key of cat")
        assert (answer_to(lab, cat), answer_to(lab, dan)) == (401, 200)
    finally:
        lab.sh(f"cp {paths.NAMED_KEYS} /run/keys; umount {folder}; cp /run/keys/{paths.NAMED_KEYS.name} {folder}")


def test_a_fleet_and_its_router_keep_a_key_out_and_a_host_that_is_down_keeps_its_backup(
    lab, new_box, installed_disk, lan, tmp_path
):
    other = Lab(new_box("other", [installed_disk]), lab.authority)
    other.furnish()
    fleet = Fleet(tmp_path / "inventory", [lab, other], **lab.settings)
    fleet.configure()
    eve = json.loads(
        fleet.sparkwright("keys", "add", "eve", "--json", "--limit", lab.guest.name).exits(0).split("\n")[0]
    )
    with_eve = (fleet.folder / "spark_keys.txt").read_text()
    other.guest.kill()
    fleet.sparkwright("keys", "revoke", "eve").exits(1, f"may STILL WORK on {other.guest.name}")
    other.boot()
    fleet.configure()
    older = shutil.copytree(fleet.folder, tmp_path / "older")
    (older / "spark_keys.txt").write_text(with_eve)
    assert deploy_keys(older, tmp_path).exits(0).count("key of eve was revoked") == 2
    assert "eve" not in other.status()["named_keys"]

    routed = Fleet(tmp_path / "routed", [lab], [other], **lab.settings)
    routed.host_settings[lab], _ = {"spark_address": lan.plug(lab)}, lan.plug(other)
    routed.configure()
    shutil.copy(older / "spark_keys.txt", routed.folder)
    routed.sparkwright("deploy").exits(0, "key of eve was revoked", "1 of 1 servers")
    routers = {"api_key": other.sh(f"cat {paths.ROUTER_KEYS}")}
    assert (answer_to(other, eve, 8080), answer_to(other, routers, 8080)) == (401, 200)

    routed.sparkwright("backup", backup := tmp_path / "lab.backup").exits(0)
    rebuild = f"mv {paths.KEYS.parent} /etc/former; cp -a /etc/former {paths.KEYS.parent}"
    other.sh(f"{rebuild}; echo sk-new >{paths.ROUTER_KEYS}")
    routed.sparkwright("restore", backup).exits(0, "Added router keys 1")
    other.sh(f"echo sk-new >{paths.ROUTER_KEYS}")
    routed.sparkwright("restore", backup).exits(0, "Left out 1 of the router's keys")

    other.guest.down()
    for _ in range(2):
        routed.sparkwright("backup", backup).exits(1, f"{other.guest.name}: Not read this time. Its backup is from")
    assert backup_file.read(backup)[other.guest.name].router_keys == [routers["api_key"]]


def test_a_restore_revokes_again_and_raises_no_alert_for_an_earlier_failure(lab, tmp_path):
    fay = lab.add("fay")
    older_checkout = (lab.inventory / "spark_keys.txt").read_text()
    lab.sparkwright("keys", "revoke", "fay").exits(0)
    lab.sparkwright("verify", "--only", "go_task").exits(1)  # its prompt is longer than this context
    lab.sparkwright("backup", backup := tmp_path / "lab.backup").exits(0)
    lab.wipe()
    (lab.inventory / "spark_keys.txt").write_text(older_checkout)
    lab.deploy(spark_metrics_port=9840).exits(0, "Let fay in.")
    lab.sparkwright("restore", backup).exits(0, "verifications: 1", "Shut out fay")
    assert answer_to(lab, fay) == 401
    url, key = lab.from_outside("http://spark:9840/metrics"), lab.sh(f"head -n 1 {paths.OWNER_KEY}")

    def reading():
        page = requests.get(url, headers={"Authorization": f"Bearer {key}"}, timeout=30).text
        return re.search(r"(?m)^sparkwright_last_verification_passed (.*)", page)

    assert float(until(reading, 60, every=2)[1]) == 1  # the alert reads the same
