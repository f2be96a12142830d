"""The check that any chat model must pass, and leaving out those that it need not."""

import json

import pytest

from checks import NAMES
from tests.checks.scripted import completion


def echo(request):
    return completion(request.body["messages"][0]["content"].split(".")[0])


@pytest.mark.parametrize(
    ("reply", "detail"),
    [
        (completion(""), "did not answer the question"),
        (completion("!!!! the the the"), "did not answer the question"),
        (lambda request: completion(json.dumps(request.body), "length"), "did not end its turn"),
    ],
)
def test_a_reply_that_is_no_answer_fails(check, scripted, reply, detail):
    run = check(scripted(reply), "--only", "answer")
    assert run.status == 1 and detail in run["answer"]["detail"]


def test_an_unlucky_sample_does_not_fail_it(check, scripted):
    replies = iter([lambda _: completion("We are a friendly team."), echo])
    run = check(scripted(lambda request: next(replies)(request)), "--only", "answer")
    assert (run.status, len(run["answer"]["tries"])) == (0, 2)


def test_a_skipped_check_is_not_owed_to_the_baseline_and_only_runs_it_all_the_same(check, scripted, tmp_path):
    baseline = tmp_path / "baseline.json"
    baseline.write_text(json.dumps(check(scripted(echo), "--only", "answer").report))
    skip = ("--skip", ",".join(NAMES[1:]), "--baseline", baseline)
    run = check(scripted(completion("Wrong.")), *skip)
    assert run.status == 0 and run.statuses == dict.fromkeys(NAMES, "skip") | {"health": "pass"}
    assert check(scripted(completion("Wrong.")), *skip, "--only", "answer").statuses == {"answer": "fail"}
