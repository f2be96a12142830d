"""Reads what `bench --json` wrote."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from checks.outcome import Json
from sparkwright import user_files
from sparkwright.measure import saved

Figure = Annotated[float, Field(ge=0, lt=1e12)] | None


class _Stored(BaseModel):
    model_config = ConfigDict(extra="allow")


class _Cell(_Stored):
    prompt_tokens: int | None
    concurrency: int
    requests: int
    failed: int
    generated_tokens: int
    other_traffic: bool
    counted_prompt_tokens: Figure
    ttft_seconds: Figure
    worst_ttft_seconds: Figure
    prefill_tokens_per_second: Figure
    decode_tokens_per_second: Figure
    total_tokens_per_second: Figure
    draft_acceptance: Figure
    prefix_cache_hit_rate: Figure
    empty: int = 0


class _Workload(_Stored):
    name: str
    digest: str


class _Run(_Stored):
    name: str
    at: str
    model: str
    release: str | None
    tool: str
    output_tokens: int | None
    failure: str | None
    cells: list[_Cell] = Field(min_length=1)
    workload: _Workload | None = None
    settings: dict[str, JsonValue] | None = None


class _Report(_Stored):
    format: Literal[1]
    runs: list[_Run] = Field(min_length=1)


def load(path: Path) -> list[Json]:
    report = saved.parse(_Report, user_files.read(path), str(path), "Name a file that `bench --json` wrote")
    return [run.model_dump() for run in report.runs]
