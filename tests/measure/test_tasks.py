import re
from itertools import accumulate, combinations

import pytest

from sparkwright.measure.ladder import GO_TASK, PUZZLES
from sparkwright.measure.ladder.tasks import TASKS, final_number


def numbers_in(task):
    return [int(each) for each in re.findall(r"\d+", TASKS[task].prompt)]


def test_the_flags_know_every_task():
    assert list(TASKS) == [*PUZZLES, GO_TASK]


def test_each_answer_follows_from_the_numbers_in_its_prompt(capsys):
    size, pump, leak = numbers_in("tank")
    assert TASKS["tank"].answer == size * 5 / 8 / (pump - leak)

    exec(TASKS["trace"].prompt.split("```")[1].removeprefix("python"))
    assert TASKS["trace"].answer == int(capsys.readouterr().out)

    first, last, divisor, total = numbers_in("digits")
    found = [n for n in range(first, last + 1) if n % divisor == 0 and sum(map(int, str(n))) == total]
    assert TASKS["digits"].answer == len(found)

    *crates, limit = numbers_in("knapsack")
    loads = [(0, 0)]
    for weight, value in zip(crates[::2], crates[1::2], strict=True):
        loads += [(w + weight, v + value) for w, v in loads if w + weight <= limit]
    assert TASKS["knapsack"].answer == max(value for _, value in loads)

    _, _, across, _, length, _, _, *barred = numbers_in("paths")
    walks = 0
    for rights in combinations(range(length), across):
        steps = "".join("01"[step in rights] for step in range(length))
        visited = {(x, step - x) for step, x in enumerate(accumulate(map(int, steps)), 1)}
        walks += not re.search("0000|1111", steps) and visited.isdisjoint([tuple(barred[:2]), tuple(barred[2:])])
    assert TASKS["paths"].answer == walks


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("525 / 21 = 25\n\nAnswer: 25", "25"),
        ("**Answer:** 25 minutes, at 21 litres a minute.", "25"),
        ("**Answer: 1,250**\n", "1250"),
        ("`Answer: N = 25`, from step 3", "25"),
        ("Answer: 24. No, wait: 525 / 21.\nANSWER: 25", "25"),
        ("$$\\text{Answer: } \\mathbf{25}$$ (see 2)", "25"),
        ("So $\\boxed{25}$, as 21 * 25 = 525.", "25"),
        ("Answer: -25", "-25"),
        ("Answer: 25.5", "25.5"),
        ("To answer that, take 525 / 21, which is 25.", "25"),
        ("I cannot tell.", None),
    ],
)
def test_the_answer_is_read_as_models_write_it(reply, number):
    assert final_number(reply) == number


def test_only_the_right_number_passes():
    faults = [TASKS["tank"].fault(f"25? Answer: {said}") for said in ("25", "25.0", "250", "9" * 5000)]
    assert faults == [None, None, "says 250, not 25", f"says {'9' * 40}, not 25"]
