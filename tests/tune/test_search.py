import errno
from dataclasses import replace

import pytest

from sparkwright.tune import progress, schedule, search, stats
from sparkwright.tune.search import Result, Step, Unsuitable
from tests.tune.lab import NOISES, Lab, a_round, share_won

SEEDS = 400


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
def test_among_equals_the_incumbent_is_kept_19_times_in_20(noise):
    assert share_won({}, NOISES[noise], SEEDS) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("noise", list(NOISES)[:2])
def test_a_gain_of_15_percent_is_found_9_times_in_10(noise):
    assert share_won({"d": 1.15}, NOISES[noise], SEEDS) >= 0.9


def test_a_search_that_trusted_the_start_that_picked_its_leader_would_be_found_out(monkeypatch):
    def trusting(incumbent, picked, repeats):
        return stats.Estimate(lead := stats.ratio(picked, incumbent[0]), (lead, lead))

    monkeypatch.setattr(stats, "gain", trusting)
    assert share_won({}, NOISES["5% a round"], seeds=50) > 0.2


def names(lab):
    return " ".join(step.name for step in lab.steps)


def test_each_knob_builds_on_the_best_of_the_one_before_and_the_winner_is_repeated():
    lab = Lab({"a": 1.2, "b": 1.5, "c": 2, "d": 1.01})
    found = lab.search()
    assert names(lab) == "incumbent a b c d e f c incumbent"
    assert found.winner.changes == {"b": True, "c": True} and found.gain.value == pytest.approx(3)
    assert lab.steps[2].changes == {"b": True}


def test_with_no_leader_the_incumbent_is_still_measured_last():
    lab = Lab()
    assert lab.search().sentence.startswith("Keep what you have") and names(lab) == "incumbent a b c d e f incumbent"


def test_a_loser_is_dropped_early_and_a_near_one_later():
    results = Lab({"a": 0.5, "b": 0.93, "c": 0.99}).search().results[1:4]
    assert [(each.outcome, len(each.rates)) for each in results] == [("dropped", 2), ("dropped", 4), ("measured", 5)]
    assert results[0].reason == "It was 50% slower than incumbent."


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ({"empty": 1}, "1 of 8 replies were empty"),
        ({"wrong": 1}, "1 of 8 simple questions were answered wrongly"),
        ({"failed": 2}, "2 of 8 requests failed under load: HTTP 500"),
    ],
)
def test_a_candidate_that_is_faster_but_does_not_answer_is_rejected(flaw, reason):
    found = Lab({"a": 9}, {"a": flaw}).search()
    assert found.winner is None and found.results[1].outcome == "rejected" and reason in found.results[1].reason
    found = Lab({"a": 9}, {("a", "repeat"): flaw}).search()
    assert found.winner is None and "a was rejected when it was repeated" in found.sentence and reason in found.sentence


def test_where_the_incumbent_errs_too_a_candidate_need_only_be_no_worse():
    found = Lab({"a": 9, "b": 2}, {"incumbent": {"wrong": 1}, "a": {"wrong": 7}, "b": {"wrong": 1}}).search()
    assert found.winner.changes == {"b": True}
    worse = [stats.fails_more_often(faults, 10, 1, 10) for faults in (0, 5, 6)]
    assert worse == [False, False, True]  # p = 0.070 for five, and 0.029 for six


def test_what_does_not_suit_or_was_tried_costs_no_trial():
    def lay_over(name, base):
        if name == "a":
            raise Unsuitable("Not here.")
        return {"x": 1}

    lab = Lab()
    found = search.search({"knob": ["a", "b", "c"]}, lay_over, lab.run)
    assert names(lab) == "incumbent b incumbent"
    assert [each.reason for each in found.results[1:4]] == ["Not here.", "", "These are the settings of b."]


def test_the_interval_of_a_gain_is_students_over_the_starts():
    gain = stats.gain([[100] * 5, [110] * 5], [200] * 5, [[220] * 5])
    assert gain.value == pytest.approx(220 / 11000**0.5)
    assert gain.interval[1] / gain.value == pytest.approx(1.1 ** (4.303 * 0.5**0.5 * 1.5**0.5))


def test_starts_that_agree_by_chance_do_not_hide_the_noise_of_their_rounds():
    rough, mirrored = [80, 125, 80, 125, 100], [125, 80, 125, 80, 100]
    faster = [[1.1 * rate for rate in rates] for rates in (rough, mirrored)]
    assert stats.gain([rough, mirrored], faster[0], faster[1:]).interval[0] < 1


def search_for(minutes, lab, kept=None):
    """As the trial runner does it. Each trial takes six minutes."""
    kept, numbers, began = kept or progress.Progress(), iter(range(99)), len(lab.steps)

    def run(step):
        if known := kept.recall(next(numbers), step):
            return known
        seconds = schedule.seconds_for(step, kept.results, (minutes - 6 * len(lab.steps[began:])) * 60)
        kept.results.append(lab.run(step) if seconds and seconds >= 360 else step.too_late())
        return kept.results[-1]

    return lab.search(run=run)


@pytest.mark.parametrize(
    ("minutes", "trials", "verdict"),
    [
        (11, "incumbent", "No verdict yet: no candidate could be measured. The time ran out before a, b, c, d, e, f"),
        (12, "incumbent a", "No verdict yet: a led, but a was skipped when it was repeated. There was no time left"),
        (25, "incumbent a b c", "No verdict yet: c led"),
        (26, "incumbent a a incumbent", "The time ran out before b, c, d, e, f could be measured."),
        (40, "incumbent a b c c incumbent", "The settings of c win"),
        (90, "incumbent a b c d e f f incumbent", "The settings of f win"),
    ],
)
def test_it_uses_its_time_and_confirms_a_leader_if_that_fits(minutes, trials, verdict):
    found = search_for(minutes, lab := Lab(dict.fromkeys("abcdef", 1.2)))
    assert names(lab) == trials and verdict in found.sentence
    assert found.is_unfinished == (found.winner is None) == (minutes < 26)


def test_what_was_not_tried_is_never_called_slower_and_the_next_run_tries_it():
    lab, kept = Lab({"a": 0.99, "f": 1.5}), progress.Progress()
    found = search_for(20, lab, kept)
    assert names(lab) == "incumbent a b" and found.sentence == (
        "No verdict yet: of the candidates that were measured (a, b), none was faster. "
        f"The time ran out before c, d, e, f could be measured. {search.GO_ON}"
    )
    assert search_for(40, lab, kept).winner.name == "f" and names(lab) == "incumbent a b c d e f f incumbent"


def test_a_search_that_tried_everything_is_finished_even_if_the_incumbents_last_trial_is_cut():
    found = search_for(42, Lab())
    assert found.results[-1].out_of_time and not found.is_unfinished
    assert found.sentence == "Keep what you have: no candidate was faster."


def test_a_measurement_that_the_deadline_ends_does_not_count():
    assert search.judge(Step("a", "candidate", {}), [a_round()] * 4).out_of_time


def test_a_journal_gives_the_same_search_again_from_any_point(tmp_path):
    path, whole = tmp_path / "journal.jsonl", Lab({"b": 1.3}, round_noise=0.05).search()
    with progress.saving(path, made := progress.Progress()) as save:
        for result in whole.results:
            made.results.append(result)
            save()
    kept, numbers = progress.load(path), iter(range(99))
    assert Lab().search(run=lambda step: kept.recall(next(numbers), step)) == whole

    other = Step("other", "candidate", {})
    with progress.saving(path, kept) as save:
        assert kept.recall(3, other) is None and kept.results == whole.results[:3]
        kept.results.append(other.ended("skipped"))
        kept.holder, kept.suspects = "me", ["a release"]
        save()
    assert progress.load(path) == kept


def test_a_full_disk_costs_the_journal_nothing_once_there_is_room(tmp_path, monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path, (first, second, *_) = tmp_path / "journal.jsonl", Lab().search().results
    with progress.saving(path, made := progress.Progress()) as save:
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", full)
            made.results.append(first)
            save()
        made.results.append(second)
        save()
    assert "No space left" in capsys.readouterr().err and progress.load(path) == made
    assert len(path.read_text().splitlines()) == 2


def test_time_is_kept_back_for_the_verdict_by_the_starts_that_were_measured():
    first = Result("incumbent", "incumbent", {}, "measured", rounds=[a_round()] * 6, seconds=120)
    dropped = replace(first, outcome="dropped", rounds=first.rounds[:3], seconds=140)  # 200 with all its rounds
    step = Step("a", "candidate", {}, starts_after=2)
    for earlier in ([first, replace(first, seconds=200)], [first, dropped]):
        allowed = [schedule.seconds_for(step, earlier, left) for left in (199, 449, 450, 699, 700, 1000)]
        assert allowed == [None, 449, None, None, 200, 500]
    assert schedule.seconds_for(Step("a", "repeat", {}, starts_after=1), earlier, 500) == 250
    assert schedule.seconds_for(replace(step, starts_after=0), [first], 780) == 780  # as with --hours 0.25
