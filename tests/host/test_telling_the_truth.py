"""`status`, `plan` and `rollback` say and do what is so, where a healthy-looking host would mislead."""

import pytest

from host.contract import paths
from host.contract.servers import MAIN

pytestmark = pytest.mark.faults


@pytest.fixture(scope="module")
def serving_box(module_box):
    return module_box.serving()


def test_the_timer_does_not_fail_before_the_first_activation(module_box):
    module_box.deploy(spark_verify_timer=True, spark_extra_args="--no-such-flag").exits(1, "was refused")
    module_box.sh(f"systemctl start --wait {MAIN.verify_unit}")
    assert module_box.status()["events"] == []


@pytest.mark.parametrize(
    ("damage", "planned"),
    [(": >", "Make an API key"), ("chmod 600", "Restore the owner and mode"), (r"printf '# caf\351\n' >>", "")],
)
def test_a_keys_file_that_locks_everyone_out(box, damage, planned):
    box.sh(f"cp -p {paths.KEYS} /run/keys; {damage} {paths.KEYS}")
    box.sparkwright("status").exits(1, "UNVERIFIED", "refuses every key")
    box.sparkwright("plan").exits(0, planned)
    if not planned:  # no deploy mends it, though the checks pass with a key of their own
        box.sparkwright("deploy").exits(1, "clients may not get in", str(paths.KEYS))
    box.sh(f"cp -p /run/keys {paths.KEYS}")
    box.sparkwright("status").exits(0)


def test_rollbacks_go_further_back_and_none_follows_an_upgrade(box):
    box.deploy(spark_gate="health").exits(0)
    second = box.status()["release"]
    box.sparkwright("verify", "--only", "health").exits(0)
    upgrade = box.deploy(spark_gate="health,go_task")
    with box.held_in("verifying"):
        upgrade.process.kill()
        upgrade.process.wait()
        box.sparkwright("rollback").exits(1, "is activating", "Wait for it")
    box.sparkwright("deploy").exits(0)
    box.sparkwright("status").exits(0, f"passed only health, on release {second}")

    box.sparkwright("rollback").exits(0, f"Release {second} is serving")
    box.sparkwright("rollback").exits(0, f"Release {box.good} is serving")
    box.sparkwright("rollback").exits(1, "no earlier verified release")
    box.configure(spark_keep_releases=2)
    box.sparkwright("plan").exits(0, "Prune the release")


def test_a_token_among_the_arguments_is_in_nothing_that_the_kit_prints(box):
    token = "hf_0123456789abcdef"
    printed = box.deploy(spark_extra_args=["--no-such-token", token]).exits(1, "--no-such-token ****")
    printed += box.deploy(spark_extra_args=["--hf-token", token]).exits(0, "spark_hf_token")
    box.sh(f"systemd-run --wait --collect --unit sparkwright-echo echo 'It was given {token}'")
    printed += box.sparkwright("logs", "-n", "2000").exits(0, "It was given ****")
    assert token not in printed + box.sparkwright("status").exits(0) + box.sparkwright("settings").exits(0)
