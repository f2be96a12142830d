"""From saved runs to the report: figures for each effort and task, the verdict, and notes on their limits."""

from collections.abc import Iterator, Sequence
from statistics import median

from checks.outcome import Json
from sparkwright.measure.ladder import stats, verdict
from sparkwright.measure.ladder.run_file import Run, Sample

FORMAT = 1
SAME_LENGTH = 4  # tokens; with MTP a budget is met within a step of drafts


def build(runs: Sequence[Run], compare: bool) -> Json:
    report: Json = {"format": FORMAT, "runs": [_run(run) for run in runs]}
    if compare:
        report["differences"] = verdict.differences(*(verdict.by_effort(run.samples) for run in runs))
    return report


def _run(run: Run) -> Json:
    levels = verdict.by_effort(run.samples)
    word, reasons = verdict.verdict(levels)
    tasks = {
        task: verdict.by_effort([each for each in run.samples if each.task == task]) for task in run.header.setup.tasks
    }
    examples = {(each.effort, each.outcome): each for level in levels.values() for each in level}
    return {
        "name": run.header.name,
        "file": str(run.path),
        "started": run.header.started,
        **run.header.setup.model_dump(exclude={"tasks"}),
        "verdict": word,
        "reasons": reasons,
        "notes": list(_notes(run, levels)),
        "efforts": _figures(levels),
        "tasks": {task: _figures(found) for task, found in tasks.items()},
        "examples": [each.model_dump() for each in examples.values()],
    }


def _figures(levels: verdict.Levels) -> Json:
    return {
        effort: {
            "samples": len(samples),
            "reasoning_tokens": stats.middle([each.reasoning_tokens for each in samples]),
            "empty": stats.rate([each.outcome == "empty" for each in samples]),
            "passed": stats.rate([each.outcome == "passed" for each in samples]),
            "out_of_tokens": sum(each.out_of_tokens for each in samples),
            "seconds": round(median(each.seconds for each in samples), 3),
        }
        for effort, samples in levels.items()
    }


def _notes(run: Run, levels: verdict.Levels) -> Iterator[str]:
    if ceilings := [f"{effort} at {at:,} tokens" for effort, level in levels.items() if (at := _ceiling(level))]:
        yield f"Many thoughts end at one length, as under a budget: {', '.join(ceilings)}." + (
            "" if run.header.setup.raw else " --raw measures the model without the guard's budgets."
        )
    if any(each.out_of_tokens for each in run.samples):
        yield "A sample that ran out of tokens fails, and its thought may have gone on. --max-tokens sets the limit."
    if any(each.estimated for each in run.samples):
        yield "The server does not count reasoning tokens, so they are its total, split by the streamed pieces."
    if set(levels) != {"none"} and not any(each.reasoning_tokens for each in run.samples):
        yield "No reasoning came. The model does not think, or the server has no reasoning parser."


def _ceiling(samples: Sequence[Sample]) -> int:
    lengths = [each.reasoning_tokens for each in samples if not each.out_of_tokens]
    longest = max(lengths, default=0)
    return longest if sum(longest - each <= SAME_LENGTH for each in lengths) >= max(3, len(samples) / 5) else 0
