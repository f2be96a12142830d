"""What single commands and mishaps lead to, in more detail than the promises say."""

import pytest

from host.answers import Answers
from host.box import vitals
from host.contract import paths
from host.contract.decisions.opening import RunningReply
from host.contract.manifest import MANIFEST
from host.contract.memory import GIB
from host.contract.servers import MAIN
from host.records import history, releases, state
from host.server import draining

from . import commands, mishaps, promises
from .exploring import tell
from .model import engines
from .model.clock import TICK
from .model.stock import Recipe
from .stories import SIDE, A, B, C, X

status = Answers(MAIN).status


def deploy(box, name, flaw=None):
    return commands.deploy(box, Recipe(name, flaw))


def test_a_release_serves_only_once_its_gate_has_passed(box):
    good, bad = deploy(box, "a"), deploy(box, "b", "mute")
    assert status().activations[-1].outcome == "reverted" and box.witness.of[MAIN].gates == [good, bad, good]
    assert (status().release, status().good_releases) == (good, [good])
    assert status().verified and status().ready and status().starts_at_boot and status().door == "open"


def test_a_first_release_that_fails_is_stopped_and_does_not_start_at_boot(box):
    deploy(box, "a", "mute")
    assert status().activations[-1].outcome == "failed"
    assert not (status().healthy or status().ready or status().starts_at_boot)


def test_damaged_weights_are_refused_with_nothing_stopped(box):
    good, bad = deploy(box, "a"), commands.place(box, Recipe("b"))
    (paths.CHECKPOINTS / "models--b/blobs/1").write_text("c")
    assert commands.activate(box, bad) == "refused" and box.engines.started == [good] and status().ready


def test_a_start_waits_for_memory(box):
    deploy(box, "a")
    box.engines.taken_by_others = 100 * GIB
    box.cut_the_power()
    box.clock.wait(200)
    assert not status().healthy and "is available" in state.load(MAIN).refusal
    box.engines.taken_by_others = 0
    assert box.clock.wait(60, lambda: box.door(MAIN) == "open")


def leave_available(box, size):
    box.engines.taken_by_others += box.engines.total_and_available()[1] - int(size * GIB)
    box.clock.wait(3 * TICK)


def test_the_engine_is_killed_below_the_memory_floor(box):
    deploy(box, "a")
    leave_available(box, 3.1)
    assert status().healthy and not status().events
    leave_available(box, 2.9)
    assert status().events[0].kind == "out of memory" and "of memory was left" in status().crashes[0].cause


def test_when_memory_runs_low_a_further_server_goes_and_the_main_one_stays(box):
    tell(box, [A, X])
    main = box.engines.running[MAIN]
    leave_available(box, 2.9)
    assert box.engines.running == {MAIN: main}


def test_the_larger_server_starts_first_at_boot(box):
    tell(box, [X, A, (mishaps.cut_the_power,)])
    assert box.engines.started[-2:] == [releases.current_id(MAIN), releases.current_id(SIDE)]


def test_a_server_that_does_not_fit_beside_another_is_refused_with_nothing_stopped(box):
    tell(box, [A])
    leave_available(box, 10)
    tell(box, [X])
    refused = state.load(SIDE).activations[-1]
    assert refused.outcome == "refused" and "do not fit together" in refused.failure


def test_each_start_keeps_other_hosts_from_all_of_the_engines_ports(box):
    deploy(box, "a")
    chain = box.firewall.partition("chain replies {")[2].partition("}")[0]
    assert [line.strip() for line in chain.strip().splitlines()] == [
        "type filter hook output priority filter; policy accept;",
        'oifname "lo" accept',
        "",
        'meta skuid "sparkwright" ct direction reply drop',
    ]


def test_a_failed_verification_takes_the_verdict_away_and_only_the_whole_gate_brings_it_back(box):
    box.stock.flaws[served := deploy(box, "a")] = "mute"
    assert history.failures(commands.verify(box).report) == ["tools"]
    box.stock.flaws[served] = None
    commands.verify(box, only=["health"])
    assert not (status().verified or status().ready) and status().door == "open"
    assert history.latest(MAIN).only == ["health"] and not history.latest_of_all_checks(MAIN).passed
    commands.verify(box)
    assert status().verified and status().ready


@pytest.mark.parametrize("passes", [True, False])
def test_the_host_runs_the_gate_once_after_an_update_with_no_restart(box, passes):
    box.stock.flaws[served := deploy(box, "a")] = None if passes else "mute"
    mishaps.update_the_system(box)
    assert not status().verified and status().ready
    box.clock.wait(100)
    assert box.witness.of[MAIN].gates == [served] * 2 and box.engines.started == [served]
    assert status().verified == status().ready == passes


def test_an_engine_that_goes_away_in_the_hosts_own_gate_is_tried_again(box):
    deploy(box, "a")
    mishaps.update_the_system(box)
    assert box.clock.wait(60, lambda: "verify: check" in box.log[-1])
    mishaps.crash(box)
    promises.come_to_rest(box)
    assert status().verified and status().door == "open"


def test_a_fallback_is_shown_and_a_release_that_was_rolled_back_from_is_none(box):
    first, second, third = [commands.place(box, Recipe(name)) for name in "abc"]
    assert {commands.activate(box, release) for release in (first, second, third, None)} == {"confirmed"}
    box.cut_the_power()
    box.clock.wait(until=lambda: box.engines.running)
    assert box.engines.started[-1] == second and status().fallback_because is None
    box.cut_the_power()
    promises.come_to_rest(box)
    assert box.engines.started[-1] == first and f"in place of {second}" in status().fallback_because


def test_pruning_takes_the_checkpoint_and_the_runtime_that_no_kept_release_uses(box):
    tell(box, [A, B, C])
    assert sorted(each.model for each in releases.all_readable(MAIN)) == ["b", "c"]
    assert len(paths.CHECKPOINTS.glob("*/blobs/1")) == len(paths.RUNTIMES.glob("*")) == 2


def test_now_does_not_wait_for_a_reply(box):
    tell(box, [A, (mishaps.begin_an_endless_reply,)])
    began = box.clock.now
    commands.stop(box, now=True)
    assert box.clock.now - began <= 4 * TICK


def test_a_start_right_after_a_stop_finds_the_memory_free(box, monkeypatch):
    monkeypatch.setattr(engines, "MEMORY_LINGERS_SECONDS", 60)
    served = deploy(box, "a")
    commands.stop(box)
    assert commands.activate(box, served) == "confirmed"


def test_a_start_that_is_cancelled_lets_its_replies_end_and_leaves_the_server_stopped(box):
    served = deploy(box, "a")
    commands.stop(box)
    Answers(MAIN).request_activation(served, "ann")
    box.clock.wait(until=lambda: box.door(MAIN) == "open")
    box.witness.begin_a_command()
    mishaps.begin_a_long_reply(box)
    Answers(MAIN).cancel("bob")
    promises.come_to_rest(box)
    assert box.door(MAIN) == "stopped" and not box.engines.running


def test_removing_a_further_server_frees_what_only_it_used_and_leaves_the_main_one_alone(box):
    tell(box, [A, X])
    was = promises.before(box, MAIN)
    commands.stop(box, SIDE)
    Answers(SIDE).remove()
    commands.prune(box)
    promises.check_a_bystander(box, MAIN, was)
    promises.check(box, MAIN)
    assert list(status().of_each) == [MAIN] and len(paths.RUNTIMES.glob("*")) == 1


def test_the_readings_for_alerts_and_metrics_go_on_after_a_failure(box):
    deploy(box, "a")
    box.clock.kill_all()  # the sentinel cannot read that state either
    readings, whole = vitals.poll(), MAIN.state.read_text()
    MAIN.state.write_text('{"format": 2}')
    assert "Upgrade the kit" in next(readings).text
    MAIN.state.write_text(whole)
    box.clock.wait(1000)
    now = next(readings)
    assert now.status.healthy and now.silent_seconds >= 1000


def test_no_door_opens_to_an_engine_that_has_loaded_edited_files(box):
    served = deploy(box, "a")
    files = {MANIFEST: (MAIN.releases / served / MANIFEST).read_text()}
    (MAIN.releases / served / "added-by-hand").write_text("")
    box.cut_the_power()
    assert box.clock.wait(200, lambda: status().healthy and not state.load(MAIN).starting)
    releases.place(MAIN, files)
    box.clock.wait(60)
    assert status().door == "shut" and commands.activate(box, served) == "confirmed" and status().door == "open"


def test_a_release_that_opened_early_and_fails_its_gate_is_shut_before_the_drain(box, monkeypatch):
    earlier, _ = deploy(box, "a"), deploy(box, "b")
    box.stock.flaws[earlier], positions, drain = "mute", [], draining.drain
    monkeypatch.setattr(draining, "drain", lambda *given: (positions.append(box.door(MAIN)), drain(*given)))
    assert commands.activate(box, earlier) == "reverted" and positions == ["open", "shut"]


def test_a_drain_outlasts_a_poll_that_gets_no_answer(box, monkeypatch):
    deploy(box, "a")
    answers = [[RunningReply("ann", 1)], None, None, []]
    monkeypatch.setattr(draining, "running_replies", lambda served: answers.pop(0))
    commands.stop(box)
    assert answers == []
