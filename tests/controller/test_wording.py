"""What `status`, `plan` and `verify` print for a person."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from checks import baseline
from host.contract import wire
from host.contract.manifest import Checkpoint
from host.contract.replies import Description, Status
from host.contract.state import Activation, Crash, Event, Verdict
from host.records import history
from host.system import machine
from sparkwright.release import differences
from sparkwright.reports import server_text, verify_text
from sparkwright.settings import OUTSIDE_A_RELEASE, Settings
from sparkwright.times import ago
from tests.decisions.test_alerting import SERVING
from tests.released.stored import FIXTURES, stored

BY = "me@laptop (pid 4242)"
WEIGHTS = Checkpoint("a/model", "0" * 40, "/models/a", {}, 1)


def before(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat(timespec="seconds")


def release(**settings):
    return Description([], WEIGHTS, "no secrets", Settings.model_validate(settings).public(OUTSIDE_A_RELEASE), "text")


def page(releases=None, verbose=False, **fields):
    well = {"url": "http://127.0.0.1:8000", "verdict": Verdict(True, "Passed. Report: /var/r", before(hours=5), {})}
    return server_text.page("spark1", replace(SERVING, **well | fields), releases or {}, verbose)


@pytest.mark.parametrize(
    ("seconds", "said"),
    [(0, "just now"), (3600, "1 hour ago"), (5 * 3600, "5 hours ago"), (400 * 86400, "400 days ago"), (-86400, "at 2")],
)
def test_times_are_told_by_their_age_unless_they_are_yet_to_come(seconds, said):
    assert ago(before(seconds=seconds)).startswith(said)


def test_a_server_that_is_well_takes_two_lines():
    assert page(network_url="https://spark1:8443").splitlines() == [
        "spark1: m is serving, verified, at https://spark1:8443/v1",
        "  Release      a, which passed its gate 5 hours ago",
    ]


def test_a_server_that_is_down_has_its_cause_and_the_whole_failure_behind_it():
    failed = Activation("b", BY, before(hours=2), "", outcome="failed", failure="It crashed.\nGoing back failed too.")
    cause = f"{BY} stopped it at {before(days=2)}. Run `sparkwright start`."
    headline, second, *rest = page(healthy=False, down_because=cause, activations=[failed]).splitlines()
    assert headline == "spark1: m is NOT SERVING at http://127.0.0.1:8000/v1 on the host"
    assert second.endswith(" me@laptop stopped it 2 days ago. Run `sparkwright start`.")
    assert "Going back failed too" in str(rest)


def test_old_mishaps_take_a_line_for_each_kind_and_verbose_has_them_all():
    old = {
        "activations": [
            Activation("b", BY, before(days=n), "", outcome="reverted", failure=f"No.\nWhy {n}") for n in (9, 8)
        ],
        "crashes": [Crash(before(days=n), "a", f"Killed.\nTrace {n}") for n in (7, 6, 5)],
        "events": [Event(before(days=n), f"Event {n}.") for n in (4, 3)],
    }
    assert page(**old).splitlines()[2:] == [
        "  Failures     2, the last 8 days ago: b, reverted: No",
        "  Crashes      3, the last 5 days ago: Killed",
        "  Events       3 days ago: Event 3",
        "  More         `sparkwright status -v` tells these in full.",
    ]
    verbose = page(verbose=True, **old)
    assert [each for each in ("Why 9", "Trace 7", "Event 4", BY, old["crashes"][0].at) if each not in verbose] == []


def test_kept_releases_are_told_by_what_differs_and_the_way_back_comes_first():
    releases = {"a": release(), "b": release(max_num_seqs=8), "c": release(vllm_version="0.35.0"), "d": release()}
    releases["e"] = replace(release(), edited=["manifest.json"])
    rollback = Activation("a", BY, before(hours=1), "", outcome="confirmed", leaves="b")
    shown = page(releases, good_releases=list("abcde"), rejected_releases=["b"], activations=[rollback])
    assert shown.splitlines()[2:] == [
        "  Rollback to  c with vLLM: 0.35.0",
        "  Also kept    b (rolled back from) with requests at once: 8",
        f"               d with {differences.ONLY_THE_KIT}",
        "               e with files that are damaged, or were changed by hand",
    ]


@pytest.mark.parametrize(("only", "said"), [([], "passed health, tools"), (["tools"], "passed only health, tools")])
def test_status_says_what_the_last_verification_covered(only, said):
    checks = [{"name": "health", "status": "pass"}, {"name": "tools", "status": "pass"}]
    checks.append({"name": "vision", "status": "skip"})
    report = {"at": before(days=1), "passed": True, "ran_on": {"release": "a"}, "only": only, "checks": checks}
    assert page(last_verification=history.summary(report)).endswith(f"1 day ago: {said}")


@pytest.mark.parametrize(
    ("variables", "is_coloured"),
    [({}, False), ({"FORCE_COLOR": "1"}, True), ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, False)],
)
def test_names_stay_text_on_one_line_and_only_a_terminal_gets_colour(monkeypatch, capsys, variables, is_coloured):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in ({"COLUMNS": "20", "TERM": "xterm"} | variables).items():
        monkeypatch.setenv(name, value)
    server_text.show({"spark1": replace(SERVING, model="[red]:smile:\x1b[2J\nx", verdict=None)}, {}, verbose=False)
    printed = capsys.readouterr().out
    assert "spark1: [red]:smile: [2J x is serving, verified, at" in printed
    assert ("32m" in printed) == is_coloured and ("\x1b" in printed) == bool(variables)


@pytest.mark.parametrize("kit", [FIXTURES, FIXTURES / "ccd378c"], ids=["639a654", "ccd378c"])
def test_what_a_released_kit_stored_is_shown_and_compared(kit):
    status = wire.parse(Status, stored(kit / "printed/status.json")["spark1"])
    old = replace(release(), settings=stored(next(kit.glob("host/opt/sparkwright/releases/*/settings.json"))))
    for verbose in (False, True):
        assert "stand-in-not-qwen is serving, verified" in server_text.page("spark1", status, {}, verbose)
    assert ("Model", "/srv/stand-in-not-qwen") in [each[:2] for each in differences.of_settings(old, release())]
    assert ("Platform", "gb10", "cpu") in differences.of_settings(release(), old)


@pytest.mark.parametrize(
    ("common", "idle"),
    [
        ({"speculative_tokens": 0}, {"speculative_method": "dflash", "draft_model": "a/drafter"}),
        ({}, {"draft_revision": "v2"}),
        ({"platform": "cpu"}, {"kv_cache_dtype": "auto", "attention_backend": "auto", "max_image_pixels": 4096}),
        ({"repairs": []}, {"thinking_budget": 7}),
        ({"model": "/srv/model"}, {"model_revision": "v2"}),
    ],
)
def test_a_setting_that_has_no_effect_is_no_change(common, idle):
    assert differences.of_settings(release(**common), release(**common, **idle)) == []


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        (
            {"thinking_budget": -1},
            ("Thinking budget", "low 2,048, medium 8,192, high 16,384, xhigh 32,768", "no limit"),
        ),
        ({"max_model_len": "checkpoint"}, ("Context", "262,144 tokens", "the model's own")),
        ({"prefix_caching": False}, ("Prefix caching", "on", "off")),
        ({"kv_cache_dtype": "auto"}, ("Cache type", "fp8", "automatic")),
        ({"extra_env": {"TOKEN": "secret"}}, ("Extra variables", "none", "TOKEN")),
        ({"template_kwargs": {"a": [1]}}, ("Template kwargs", "none", "a=[1]")),
        (
            {"speculative_method": "dflash", "draft_model": "a/b"},
            ("Drafts", "3 a step by mtp", "3 a step by dflash, from a/b at main"),
        ),
    ],
)
def test_a_change_is_put_into_words(settings, change):
    assert differences.of_settings(release(), release(**settings)) == [change]


def test_a_secret_that_an_earlier_kit_stored_in_clear_is_masked():
    old = replace(release(), settings={"spark_extra_args": ["--hf-token", "hunter22"]})
    (change,) = differences.of_settings(old, release())
    assert "--hf-token" in change.before and "hunter22" not in change.before


def test_other_weights_are_named_unless_the_model_is_another_anyway():
    other = replace(WEIGHTS, files={"model.safetensors": "1"})
    assert differences.of_contents(release(), replace(release(), checkpoint=other)) == ["other files of the model"]
    assert differences.of_contents(release(), replace(release(model="b/model"), checkpoint=other)) == []


def test_verify_prints_no_raw_field_name():
    fields = [*machine.fingerprint(), "driver_libraries", *baseline.FACTS, *baseline.MEASURES]
    report = {"url": "", "model": "m", "checks": [], "passed": True, "compared_with": before(days=3)}
    report |= {"ran_on": dict.fromkeys(fields, "1"), "changes": [f"{name}: 1 -> 2" for name in fields]}
    printed = verify_text.text("spark1", report)
    assert re.findall(r"\w+_\w+", printed) == []
    assert "last good run, 3 days ago:" in printed and "  decode in tokens/s: 1 -> 2" in printed
