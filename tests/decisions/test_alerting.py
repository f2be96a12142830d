"""When alerts fire. Each row is a history of readings, and the messages that it must give, each at its second."""

from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta

import pytest

from host.contract.decisions.alerting import advance, all_servers_answer, people_get_answers, without_readings
from host.contract.replies import Status
from host.contract.state import Activation, Crash, Event, Stop, Verdict
from host.contract.vitals import Gpu, Vitals

START = datetime(2027, 1, 1, tzinfo=UTC)
MACHINE = {"driver": "580.178.04", "kernel": "6.17"}


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def crashes(*seconds):
    return {"crashes": [Crash(at(each), "a", "Segmentation fault") for each in seconds]}


def ended(*outcomes, first=0):
    return {"activations": [Activation("b", "me", at(first + n), "", outcome=each) for n, each in enumerate(outcomes)]}


def gpu(celsius=50, megahertz=2300, percent_busy=96):
    return {"gpu": Gpu(celsius, 40, megahertz, percent_busy)}


SERVING = Status(
    **{"release": "a", "url": "", "model": "m", "engine": "active", "node": None, "routed": False, "ready": True},
    **{"healthy": True, "verified": True, "unverified_because": None, "starts_at_boot": True, "stopped": None},
    **{"good_releases": ["a"], "blocked_releases": [], "activating": None, "activations": [], "events": []},
    verdict=Verdict(True, "", at(0), MACHINE),
    last_verification=None,
)
WELL = Vitals(START, SERVING, False, MACHINE, [], 50 << 30, 0.5, None, silent_seconds=0, start_timeout=1800)
UP, DOWN = {"healthy": True, "starting": False}, {"healthy": False, "down_because": "Run `sparkwright start`."}
STARTING = DOWN | {"starting": True}
MEMORY = {"events": [Event(at(0), "Killed the engine of a.", "out of memory")]}
UPDATED = {"machine": MACHINE | {"driver": "590"}, "verified": False}
UNVERIFIED = {"verified": False, "unverified_because": "its files were changed"}
FALLBACK, NO_FALLBACK = {"fallback_because": "Run `sparkwright deploy`."}, {"fallback_because": None}
ANSWERS = "all clear, the server answers again"

HISTORIES = {
    "all is well": ({}, {}),
    "one crash": ({0: STARTING | crashes(0), 200: UP}, {}),
    "two crashes": ({0: STARTING | crashes(-60, 0), 200: UP}, {}),
    "three crashes in a day": ({0: STARTING | crashes(-40000, -20000, 0), 200: UP}, {}),
    "a start that takes all its time": ({0: STARTING, 1900: UP}, {}),
    "a start that compiles for an hour": ({0: STARTING, 3600: UP}, {2040: "no answers", 3660: ANSWERS}),
    "a start that hangs again and again": (
        {0: STARTING, 1800: crashes(1800), 3600: crashes(1800, 3600), 4000: UP},
        {2040: "no answers", 4060: ANSWERS},
    ),
    "a warm-up that hangs": ({0: STARTING, 200: {"healthy": True}, 3000: UP}, {2040: "no answers", 3060: ANSWERS}),
    "an engine that hangs after each start": (
        {0: UP | {"hung": True}, 300: STARTING, 1000: UP, 1300: STARTING, 2000: UP, 2300: {"hung": False}},
        {2040: "no answers", 2360: ANSWERS},
    ),
    "an activation that hangs": (
        {0: STARTING | {"activating": "b"}, 3000: UP | {"activating": None}},
        {2040: "no answers", 3060: ANSWERS},
    ),
    "a crash loop": ({0: DOWN | crashes(-40, -20, 0), 100: UP}, {0: "keeps crashing", 140: ANSWERS}),
    "a loop that lasts": (
        {0: DOWN | crashes(-40, -20, 0), 600: crashes(-40, -20, 0, 600), 3000: UP},
        {0: "keeps crashing", 3040: ANSWERS},
    ),
    "a slow loop": (
        {0: DOWN | crashes(-1200, -600, 0), 200: UP, 600: DOWN | crashes(-600, 0, 600), 800: UP},
        {0: "keeps crashing", 2000: ANSWERS},
    ),
    "a loop in the warm-up": (
        {0: DOWN | crashes(-40, -20, 0), 50: UP | {"starting": True}, 200: DOWN, 300: UP},
        {0: "keeps crashing", 340: ANSWERS},
    ),
    "a restart by hand after a loop": ({0: crashes(-640, -620, -600) | STARTING, 100: UP}, {}),
    "the owner stops a loop": (
        {0: DOWN | crashes(-4, -2, 0), 100: {"stopped": Stop("me", at(100))}},
        {0: "keeps crashing", 130: "me has stopped"},
    ),
    "the memory guard, and then a loop": (
        {0: DOWN | MEMORY, 150: crashes(0, 100, 150), 900: UP},
        {0: "memory guard", 1200: ANSWERS},
    ),
    "the memory guard in an activation": ({0: DOWN | MEMORY | {"activating": "b"}, 200: UP | {"activating": None}}, {}),
    "down for long": ({0: DOWN, 1000: UP}, {300: "is down", 1060: ANSWERS}),
    "down for short spells": ({0: DOWN, 200: UP, 210: DOWN, 400: UP}, {}),
    "stopped by hand": ({0: DOWN | {"stopped": Stop("me", at(0))}, 3000: {}}, {}),
    "before the first deploy has ended": ({0: DOWN | {"good_releases": [], "starts_at_boot": False}, 3000: {}}, {}),
    "down, with its good releases forgotten": ({0: DOWN | {"good_releases": []}}, {300: "is down"}),
    "a worker leaves it to its head": ({0: DOWN | {"node": "worker"}, 3000: {}}, {}),
    "a rollback": (
        {0: ended("reverted"), 500: ended("reverted", "refused"), 900: ended("reverted", "refused", "confirmed")},
        {0: "rolled back", 900: "all clear, release b has passed"},
    ),
    "two rollbacks": ({0: ended("reverted"), 500: ended("reverted", "interrupted")}, {0: "back", 500: "back"}),
    "a rollback from long ago": ({0: ended("reverted", first=-100000)}, {}),
    "an activation that a long power cut ended": (
        {0: {"activations": [Activation("b", "me", at(-300000), "", outcome="interrupted", interrupted_at=at(0))]}},
        {0: "rolled back"},
    ),
    "a fallback, through a restart": (
        {0: FALLBACK, 100: STARTING | NO_FALLBACK, 200: UP | FALLBACK, 900: NO_FALLBACK},
        {0: "an earlier release has started", 900: "the last good release serves"},
    ),
    "a failed verification": (
        {0: UNVERIFIED | {"failing_checks": ["tools"]}, 900: {"failing_checks": [], "verified": True}},
        {0: "verification failed", 900: "passes again"},
    ),
    "slower": ({0: {"failing_checks": ["speed"]}, 900: {"failing_checks": []}}, {0: "slower", 900: "passes again"}),
    "a new driver": ({0: UPDATED, 900: {"machine": MACHINE, "verified": True}}, {0: "driver", 900: "new system"}),
    "a new driver that fails": (
        {0: UPDATED, 900: {"machine": MACHINE, "failing_checks": ["tools"]}},
        {0: "driver", 900: "verification failed"},
    ),
    "unverified": ({0: UNVERIFIED, 900: {"verified": True}}, {300: "is unverified", 900: "verified again"}),
    "an older guard": (
        {0: {"refuses_named_keys": True}, 900: {"refuses_named_keys": False}},
        {60: "named keys are refused", 900: "work again"},
    ),
    "no HTTPS": ({0: {"https_problem": "Silent."}, 900: {"https_problem": None}}, {60: "HTTPS does", 900: "works"}),
    "a disk that hovers": (
        {0: {"free_disk": 0.04}, 100: {"free_disk": 0.06}, 200: {"free_disk": 0.04}, 300: {"free_disk": 0.08}},
        {0: "nearly full", 300: "has room"},
    ),
    "a hot moment": ({0: gpu(95), 50: gpu(70)}, {}),
    "a hot GPU": ({0: gpu(95), 100: gpu(85), 200: gpu(91), 300: gpu(60)}, {60: "too hot", 600: "has cooled"}),
    "an idle GPU's low clock": ({0: gpu(megahertz=208, percent_busy=0)}, {}),
    "a stuck clock, through idle spells and a silent driver": (
        {0: gpu(megahertz=750), 99: gpu(50, 208, 0), 199: {"gpu": None}, 299: gpu(megahertz=750), 400: gpu()},
        {20: "low clock", 400: "clock is back"},
    ),
    "a clock at its limit, and then far below it": (
        {0: gpu(megahertz=897) | {"clock_limit": 900}, 100: gpu(megahertz=600)},
        {120: "low clock"},
    ),
    "a driver that gives no figures": ({0: {"gpu": Gpu(None, None, None, None)}}, {}),
    "a certificate": ({0: {"end": at(14 * 86400 + 100)}, 900: {"end": at(9e6)}}, {100: "its end", 900: "renewed"}),
    "a router's certificate expires": ({0: {"end": at(495)}}, {0: "its end", 500: "has expired"}),
}


def messages_of(history):
    of_status, readings, incidents, sent = {field.name for field in fields(Status)}, {}, {}, []
    answered_at = 0
    for second in range(0, max(history, default=0) + 1300, 10):
        for changed_at in (each for each in history if second - 10 < each <= second):
            readings |= history[changed_at]
        status = replace(SERVING, **{name: readings[name] for name in readings.keys() & of_status})
        others = {name: readings[name] for name in readings.keys() - of_status - {"end", "hung"}}
        if status.healthy and not (readings.get("starting") or readings.get("hung")):
            answered_at = second
        others["silent_seconds"] = second - answered_at
        vitals = replace(WELL, now=START + timedelta(seconds=second), status=status, **others)
        incidents, messages = advance(incidents, vitals, "spark1", {"front": readings.get("end", at(9e6))})
        sent += [(second, message) for message in messages]
    return sent


@pytest.mark.parametrize(("history", "expected"), HISTORIES.values(), ids=HISTORIES)
def test_one_incident_is_one_message_and_one_all_clear(history, expected):
    sent = messages_of(history)
    assert [second for second, _ in sent] == list(expected)
    for second, message in sent:
        assert message.title.startswith("spark1: ") and expected[second] in message.title
        assert message.kind == "success" or "`" in message.body  # it says what to run


def test_a_host_that_cannot_take_its_readings_says_so_and_forgets_no_incident():
    incidents, _ = advance({}, replace(WELL, free_disk=0.01), "spark1", {})
    titles = []
    for second in (0, 60, 70):
        incidents, messages = without_readings(incidents, "Damaged.", START + timedelta(seconds=second), "spark1")
        titles += [message.title for message in messages]
    assert titles == ["spark1: the host cannot read its own state"]
    assert [message.kind for message in advance(incidents, WELL, "spark1", {})[1]] == ["success", "success"]


def test_the_heartbeat_needs_people_to_get_answers():
    assert people_get_answers(WELL, {"front": at(100)})
    assert not people_get_answers(WELL, {"front": at(-100)})
    assert not people_get_answers(replace(WELL, silent_seconds=2100), {})
    assert not people_get_answers(replace(WELL, status=replace(SERVING, https_problem="Expired.")), {})


def test_a_further_server_has_incidents_of_its_own_and_stops_the_heartbeat():
    def box(seconds, **further):
        well = replace(WELL, now=START + timedelta(seconds=seconds))
        return replace(well, further={"small": replace(well, status=replace(SERVING, **further))})

    incidents, titles = {}, []
    for vitals in (box(0, **DOWN), box(300, **DOWN), box(310), box(400)):
        incidents, messages = advance(incidents, vitals, "spark", {})
        titles += [message.title for message in messages]
    assert titles == ["spark: small: the server is down", "spark: all clear, small: the server answers again"]
    assert all_servers_answer(box(0), {}) and not all_servers_answer(box(0, **DOWN), {})
    assert all_servers_answer(box(0, **DOWN, stopped=Stop("me", at(0))), {})
