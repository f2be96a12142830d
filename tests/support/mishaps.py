"""The faults that the soak draws. Each does its harm, and returns once any cause that lasts is removed."""

import time
from contextlib import suppress
from subprocess import TimeoutExpired

from host.contract import paths
from host.contract.servers import MAIN
from tests.support.box import until
from tests.support.disk import small_disk

WAYS_TO_DAMAGE = [": >{}", "truncate -s 40 {}", "head -c 600 /dev/urandom >{}", "rm {}"]


def kill_the_engine(box, chance):
    start = box.engine_start()
    if chance.random() < 0.5:
        box.signal_engine_core("KILL")
    else:
        box.sh(f"systemctl kill --kill-whom=main -s {chance.choice(['KILL', 'SEGV'])} {MAIN.unit}")
    until(lambda: box.engine_start() != start)


def kill_the_sentinel(box, chance):
    box.sh(f"systemctl kill -s KILL {paths.SENTINEL_UNIT}")


def kill_the_door(box, chance):
    box.sh(f"systemctl kill -s KILL {paths.DOOR_UNIT}; sleep 2")


def stop_the_unit_by_hand(box, chance):
    box.sh(f"systemctl stop {MAIN.unit}")


def cut_the_power(box, chance):
    box.guest.kill()
    box.boot()


def cut_the_power_during_a_start(box, chance):
    cut_the_power(box, chance)
    until(box.engine_start)
    time.sleep(chance.uniform(0, 5))
    cut_the_power(box, chance)


def fill_the_disk(box, chance):
    with small_disk(box) as disk:
        disk.fill()
        _ends(box.sparkwright(*chance.choice([["verify"], ["status"], ["stop"], ["rollback"], ["deploy"]])))


def fill_the_disk_and_kill_the_engine(box, chance):
    with small_disk(box) as disk:
        disk.fill()
        kill_the_engine(box, chance)
        time.sleep(chance.uniform(0, 20))


def fill_the_disk_during_a_deploy(box, chance):
    with small_disk(box) as disk:
        deploy = _activation(box, chance)
        disk.fill()
        _ends(deploy)


def damage_the_state(box, chance):
    _damage(box, chance, *chance.choice([[MAIN.state]] * 2 + [[MAIN.state_copy], [MAIN.state, MAIN.state_copy]]))


def damage_a_record(box, chance):
    records = f"{MAIN.reports}/*.json {MAIN.verifications}/*/report.json {paths.CHECKPOINT_RECORDS}/*"
    records = chance.choice([*records.split(), str(paths.WHEEL_SOURCE), f"{MAIN.current}/settings.json"])
    _damage(box, chance, *box.sh(f"ls {records} 2>/dev/null | tail -n 1").split())


def delete_the_link(box, chance):
    box.sh(f"rm -f {MAIN.current}")


def damage_the_supervisor(box, chance):
    _damage(box, chance, paths.PROGRAM)


def damage_the_keys_for_a_while(box, chance):
    box.sh(f"cp -p {paths.KEYS} /run/keys")
    box.sh(chance.choice([": >{}", "chmod 600 {}", "rm {}", r"printf '# caf\351\n' >>{}"]).format(paths.KEYS))
    box.sparkwright("status").exits(1, "refuses every key")
    box.sh(f"cp -p /run/keys {paths.KEYS}")


def damage_the_release(box, chance):
    name = chance.choice(["manifest.json", "manifest.json", "guard.json", "lib/answer_guard/middleware.py"])
    _damage(box, chance, MAIN.current_this_boot / name)
    if chance.random() < 0.7:
        kill_the_engine(box, chance)


def damage_the_runtime(box, chance):
    module = chance.choice(["starlette/routing.py", "uvicorn/config.py", "jinja2/environment.py"])
    _damage(box, chance, box.sh(f"ls {paths.RUNTIMES}/*/lib/*/site-packages/{module}"))
    kill_the_engine(box, chance)


def kill_the_controller_during_a_deploy(box, chance):
    deploy = _activation(box, chance)
    deploy.process.kill()
    deploy.process.wait()


def kill_the_supervisor_during_a_deploy(box, chance):
    deploy = _activation(box, chance)
    box.sh(f"systemctl kill -s KILL {MAIN.activate_unit} || true")
    _ends(deploy)


def cut_the_power_during_a_deploy(box, chance):
    deploy = _activation(box, chance)
    box.guest.kill()
    _ends(deploy)
    box.boot()


def _damage(box, chance, *files):
    box.sh("; ".join(f"touch {file}; {chance.choice(WAYS_TO_DAMAGE).format(file)}" for file in files) or "true")


def _activation(box, chance):
    """Deploys another release, and returns at some moment of its activation. One in four restarts the engine."""
    box.settings["spark_stall_timeout"] += 1
    restarts = chance.random() < 0.25
    box.settings["spark_max_num_seqs"] += restarts
    deploy = box.deploy()
    until(lambda: box.status()["activating"] or deploy.process.poll() is not None, every=0.1)
    with suppress(TimeoutExpired):
        deploy.process.wait(chance.uniform(0, 45 if restarts else 2))
    return deploy


def _ends(run):
    """It may pass or fail, but must not hang or show a traceback."""
    run.exits(run.process.wait(900))


# How many of each a round holds. Those that cost no start of the engine are drawn more often, to save time.
ROUND = {
    kill_the_engine: 7,
    kill_the_sentinel: 6,
    kill_the_door: 2,
    stop_the_unit_by_hand: 1,
    cut_the_power: 4,
    cut_the_power_during_a_start: 2,
    fill_the_disk: 7,
    fill_the_disk_and_kill_the_engine: 2,
    fill_the_disk_during_a_deploy: 4,
    damage_the_state: 16,
    damage_a_record: 14,
    delete_the_link: 6,
    damage_the_supervisor: 4,
    damage_the_keys_for_a_while: 5,
    damage_the_release: 3,
    damage_the_runtime: 2,
    kill_the_controller_during_a_deploy: 6,
    kill_the_supervisor_during_a_deploy: 6,
    cut_the_power_during_a_deploy: 3,
}
