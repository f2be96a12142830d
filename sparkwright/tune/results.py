"""A search's conclusion as JSON."""

from dataclasses import asdict
from statistics import fmean

from checks.outcome import Json
from sparkwright.measure import now
from sparkwright.measure.workloads import Workload

from . import search, stats
from .candidates import Choices
from .search import Conclusion, Result

FORMAT = 1
RATES = ("total_tokens_per_second", "decode_tokens_per_second")
MEANS = ("ttft_seconds", "draft_acceptance")


def build(conclusion: Conclusion, choices: Choices, workload: Workload) -> Json:
    winner = conclusion.winner
    return {
        "format": FORMAT,
        "host": choices.target.name,
        "at": now(),
        "workload": workload.identity,
        "streams": choices.streams,
        "incumbent": conclusion.results[0].release,
        "verdict": conclusion.sentence,
        "finished": not conclusion.is_unfinished,
        "winner": {"name": winner.name, "changes": winner.changes} if winner else None,
        "gain": asdict(conclusion.gain) if conclusion.gain else None,
        "recipe": None,
        "trials": [_trial(result) for result in conclusion.results],
    }


def _trial(result: Result) -> Json:
    found = {name: getattr(result, name) for name in ("name", "role", "changes", "release", "outcome", "reason")}
    found |= {name: asdict(stats.typical(rates)) if (rates := result.timed(name)) else None for name in RATES}
    found |= {name: fmean(values) if (values := result.timed(name)) else None for name in MEANS}
    found["empty"], found["replies"] = search.empties(result.rounds)
    found["wrong"], found["questions"] = search.mistakes(result.rounds)
    return found | {"seconds": result.seconds, "rounds": [each.figures for each in result.rounds[1:]]}
