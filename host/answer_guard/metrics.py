"""The guard's counters, which appear in vLLM's own /metrics."""

from prometheus_client import Counter

from .config import REPAIRS

_repairs = Counter("sparkwright_guard_repairs", "Responses that the answer guard repaired, by repair.", ["repair"])
_by_name = {repair: _repairs.labels(repair) for repair in (*REPAIRS, "images")}


def count(repair: str) -> None:
    _by_name[repair].inc()
