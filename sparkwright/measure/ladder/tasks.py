"""The tasks, from easy to hard, and how an answer to each is judged."""

import hashlib
import re
import threading
from dataclasses import dataclass

from checks.go import extract, judge
from checks.suite import go_task
from sparkwright.measure.ladder import GO_TASK

CLOSING = "\n\nEnd your reply with a line of the form `Answer: N`, where N is a whole number."
NUMBER = r"(?:(?<!\w)-)?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?"
_one_build = threading.Lock()  # the judge has a time limit, which builds side by side could miss


@dataclass(frozen=True)
class Task:
    prompt: str
    answer: int | None  # None for the Go task, which our tests judge

    @property
    def digest(self) -> str:
        """Tells a saved run's task from a later one of the same name."""
        return hashlib.sha256(f"{self.prompt}{self.answer}".encode()).hexdigest()[:12]

    def fault(self, reply: str) -> str | None:
        """What is wrong with the reply, if anything is."""
        if self.answer is None:
            files = extract.implementation(reply)
            with _one_build:
                return judge.judge(files, judge.toolchain()).fault if files else "holds no Go function `New`"
        said = final_number(reply)
        if said is None:
            return "gives no number"
        return None if float(said) == self.answer else f"says {said[:40]}, not {self.answer}"


def final_number(reply: str) -> str | None:
    """The last one that is marked as the answer, through any Markdown or LaTeX; failing that, the last of all."""
    marked = re.findall(rf"(?i)(?:answer(?: is)?|boxed)(?:\W|_|\\[a-z]+|N\b){{0,20}}?({NUMBER})", reply)
    found = marked or re.findall(NUMBER, reply)
    return str(found[-1]).replace(",", "") if found else None


def _puzzle(question: str, answer: int) -> Task:
    return Task(question + CLOSING, answer)


TASKS = {
    "tank": _puzzle(
        "A tank holds 840 litres and is three eighths full. A pump adds 35 litres a minute while a leak loses 14. "
        "After how many minutes is the tank full?",
        25,
    ),
    "trace": _puzzle(
        "What does this Python program print?\n\n"
        "```python\n"
        "x, total = 7, 500\n"
        "for i in range(1, 15):\n"
        "    x = (x * 5 + i) % 37\n"
        "    total = total + x if x % 3 else total - i\n"
        "print(total)\n"
        "```",
        514,
    ),
    "digits": _puzzle(
        "How many whole numbers from 1 to 9999 are divisible by 4 and have decimal digits that add up to 21?",
        142,
    ),
    "knapsack": _puzzle(
        "Twelve crates have these weights and values, as (weight, value): (23, 49), (31, 62), (29, 61), (44, 91), "
        "(53, 112), (38, 77), (63, 130), (17, 33), (41, 88), (26, 52), (35, 74), (12, 22). A van carries a weight of "
        "at most 173, and each crate is taken whole or not at all. What is the greatest value that the van can carry?",
        365,
    ),
    "paths": _puzzle(
        "A walk goes from (0, 0) to (7, 7) in 14 steps, each of which adds 1 to x or 1 to y. It visits neither (2, 3) "
        "nor (5, 4), and never takes four steps in a row in the same direction. How many such walks are there?",
        530,
    ),
    GO_TASK: Task(go_task.PROMPT, None),
}
