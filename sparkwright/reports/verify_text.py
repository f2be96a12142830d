"""What `verify` prints of one server."""

import re

from checks.report import Report
from host.contract.wire import Json
from sparkwright.times import ago

# For the fields of a report whose own names are not plain words.
LABELS = {
    "vllm": "vLLM",
    "os": "OS",
    "dgx_os": "DGX OS",
    "driver_libraries": "driver's libraries",
    "cuda": "CUDA",
    "python": "Python",
    "server_version": "server's version",
    "max_model_len": "context in tokens",
    "kv_cache_tokens": "cache in tokens",
    "ttft_seconds": "seconds to the first token",
    "decode_tokens_per_second": "decode in tokens/s",
    "prefill_tokens_per_second": "prefill in tokens/s",
    "draft_acceptance": "share of drafts accepted",
    "prefix_cache_hit_rate": "share of a repeated prompt cached",
}
A_CHANGED_FIELD = re.compile(r"(?:^|(?<=[;,] ))\w+(?=: | changed from )")


def text(name: str, report: Json) -> str:
    *table, tally = Report.from_document(report).as_text().splitlines()
    ran_on = ", ".join(f"{label} {value}" for label, value in labelled(report["ran_on"]).items() if value != "none")
    if report["compared_with"]:
        changes = (f"      {with_labels(change)}" for change in report["changes"] or ["no change"])
        comparison = [f"Since the last good run, {ago(report['compared_with'])}:", *changes]
        if report["changes"] and report["passed"]:
            comparison.append("None of these changes is a failure.")
    else:
        from_now_on = " Later runs are compared with this one." if report["passed"] else ""
        comparison = [f"Compared with no earlier run.{from_now_on}"]
    return "\n".join([f"{name}: {ran_on}", *table, *comparison, tally])


def labelled(fields: dict[str, str]) -> dict[str, str]:
    return {LABELS.get(name, name): value for name, value in fields.items()}


def with_labels(change: str) -> str:
    """A host names the field that has changed as the JSON does."""
    return A_CHANGED_FIELD.sub(lambda found: LABELS.get(found[0], found[0]), change)
