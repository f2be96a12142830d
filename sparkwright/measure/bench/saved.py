"""Reads what `bench --json` wrote."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from checks.outcome import Json
from sparkwright.errors import BadInput

MOST_BYTES = 16 << 20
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
    try:
        with path.open(encoding="utf-8-sig") as file:
            report = _Report.model_validate_json(file.read(MOST_BYTES))
    except OSError as error:
        raise BadInput(f"Cannot open {path}: {error.strerror}.") from None
    except UnicodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
        raise BadInput(f"{path} is no saved run of this kit ({fault}). Name a file from `bench --json`.") from None
    return [run.model_dump() for run in report.runs]
