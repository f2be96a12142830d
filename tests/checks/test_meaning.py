"""The checks of an embedder and a reranker, against each way in which one can answer 200 and be wrong."""

import json
import math

import pytest

from checks.suite.meaning import ANSWERS, QUESTIONS

EMBED, RERANK = ("--task", "embed", "--only"), ("--task", "rerank", "--only")


def topic(text):
    return [*QUESTIONS, *ANSWERS].index(text) % len(QUESTIONS)


def direction(number):
    return [float(at == number) for at in range(len(QUESTIONS))]


def embedder(vector_of):
    def answer(request):
        texts = request.body["input"]
        entries = [{"index": at, "embedding": vector_of(text, len(texts))} for at, text in enumerate(texts)]
        return {"data": entries[::-1]}

    return answer


def reranker(score_of):
    def answer(request):
        query, documents = request.body["query"], request.body["documents"]
        scores = [score_of(topic(query) == topic(each), len(documents)) for each in documents]
        return {"results": [{"index": at, "relevance_score": score} for at, score in enumerate(scores)][::-1]}

    return answer


@pytest.mark.parametrize(
    ("flags", "server", "detail"),
    [
        (EMBED, embedder(lambda text, _: direction(topic(text))), "8 of 8 alone, 8 in a batch"),
        (RERANK, reranker(lambda related, _: float(related)), "8 of 8 alone, 8 in a batch"),
    ],
)
def test_a_model_that_understands_passes(check, scripted, flags, server, detail):
    run = check(scripted(server), *flags, "meaning")
    assert run.status == 0 and detail in run["meaning"]["detail"]


@pytest.mark.parametrize(
    ("flags", "server", "detail"),
    [
        (EMBED, embedder(lambda *_: [1.0, 2.0]), "alone, 8 of 8 questions did not"),
        (EMBED, embedder(lambda *_: [0.0, 0.0]), "cosine 0.000"),
        (EMBED, embedder(lambda *_: [math.nan]), "finite numbers"),
        (EMBED, embedder(lambda text, count: direction((topic(text) + count - 1) % 8)), "in a batch is not the one"),
        (EMBED, {"data": []}, "one vector"),
        (RERANK, reranker(lambda *_: 0.5), "alone, 8 of 8 questions did not"),
        (RERANK, reranker(lambda related, count: float(related == (count == 1))), "in a batch, 8 of 8"),
        (RERANK, reranker(lambda related, count: float(related == (count > 1))), "alone, 8 of 8"),
        (RERANK, reranker(lambda *_: None), "finite score"),
    ],
)
def test_wrong_numbers_fail(check, scripted, flags, server, detail):
    run = check(scripted(server), *flags, "meaning")
    assert run.status == 1 and detail in run["meaning"]["detail"]


def test_small_moves_of_the_vectors_add_up(check, scripted, tmp_path):
    baseline, statuses = [], []
    for angle in (0, 0.03, 0.06):  # each step alone has a cosine of 0.9996
        turned = embedder(lambda *_, angle=angle: [math.cos(angle), math.sin(angle)])
        run = check(scripted(turned), *EMBED, "vectors", *baseline)
        (tmp_path / "baseline.json").write_text(json.dumps(run.report))
        baseline = ["--baseline", tmp_path / "baseline.json"]
        statuses.append(run.status)
    assert statuses == [0, 0, 1] and "have moved" in run["vectors"]["detail"]
    assert check(scripted(embedder(lambda *_: [1.0, 0.0, 0.0])), *EMBED, "vectors", *baseline).status == 1


def test_a_check_of_another_task_is_wrong_use(check, scripted):
    run = check(scripted({}), "--only", "meaning")
    assert run.status == 2 and "no check for --task chat" in run.err
