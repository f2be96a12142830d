"""The host's metrics: what the controller asks for, and the page in Prometheus's text format."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from .decisions.alerting import people_get_answers
from .manifest import id_of
from .servers import MAIN
from .usage import Names, added
from .vitals import Gpu, Vitals
from .wire import dump

Samples = Mapping[str, float | None]  # by their labels, as the page spells them
Metrics = Iterator[tuple[str, str, Samples]]
COUNTS = ("requests", "errors", "prompt_tokens", "completion_tokens")


@dataclass(frozen=True)
class Exporting:
    bind: str
    port: int
    needs_a_key: bool
    pem: str | None  # with a certificate and its key, it speaks HTTPS
    certificates: dict[str, str]  # when each expires, by the name of the host that shows it

    @property
    def id(self) -> str:
        return id_of(dump(self))


def page(vitals: Vitals, restarts: Mapping[str, int], usage: dict[str, Names], certificates: dict[str, str]) -> str:
    """`restarts` are by server, and `usage` is by model."""
    lines = []
    for short_name, meaning, samples in [
        *_of_the_servers(vitals, restarts, certificates),
        *_of_the_box(vitals, certificates),
        *_of_usage(usage, by_model_too=bool(vitals.further)),
    ]:
        name = f"sparkwright_{short_name}"
        if found := [f"{name}{labels} {value}" for labels, value in samples.items() if value is not None]:
            kind = "counter" if name.endswith("_total") else "gauge"
            lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}", *found]
    return "\n".join(lines) + "\n"


def _of_the_servers(vitals: Vitals, restarts: Mapping[str, int], certificates: dict[str, str]) -> Metrics:
    """The main server's samples have no label."""
    labels = {MAIN.name: ""} | {name: _label("server", name) for name in vitals.further}

    def each(read: Callable[[Vitals], float | None]) -> Samples:
        values = {labels[name]: read(its) for name, its in ({MAIN.name: vitals} | vitals.further).items()}
        return {label: float(value) for label, value in values.items() if value is not None}

    def last_run(its: Vitals) -> float | None:
        return _timestamp(last.at) if (last := its.status.last_verification) else None

    yield "healthy", "Whether the server answers.", each(lambda its: people_get_answers(its, certificates))
    verified = each(lambda its: its.status.verified)
    yield "verified", "Whether the release has passed its gate on this machine as it is now.", verified
    paused = each(lambda its: bool(its.status.stopped or its.status.activating or its.status.updating))
    yield "paused", "Whether it was stopped by hand, or is being activated or updated.", paused
    crashes = {label: float(restarts.get(name, 0)) for name, label in labels.items()}
    yield "engine_restarts_total", "Crashes of the engine, each followed by a restart.", crashes
    yield "last_verification_timestamp_seconds", "When verify last ran.", each(last_run)
    passed = each(lambda its: not its.failing_checks if its.status.last_verification else None)
    yield "last_verification_passed", "Whether each check passed when it last ran.", passed


def _of_the_box(vitals: Vitals, certificates: dict[str, str]) -> Metrics:
    def one(value: float | None) -> Samples:
        return {} if value is None else {"": float(value)}

    gpu = vitals.gpu or Gpu(None, None, None, None)
    yield "readings_timestamp_seconds", "When these readings were taken.", one(vitals.now.timestamp())
    yield "memory_available_bytes", "Free memory, which the GPU shares.", one(vitals.available_memory)
    yield "disk_free_ratio", "The free share of the disk that holds the kit's files.", one(vitals.free_disk)
    yield "gpu_temperature_celsius", "The GPU's temperature.", one(gpu.celsius)
    yield "gpu_power_watts", "The GPU's power draw.", one(gpu.watts)
    yield "gpu_clock_hertz", "The clock of the GPU's cores.", one(gpu.megahertz and gpu.megahertz * 1e6)
    limit = one(vitals.clock_limit and vitals.clock_limit * 1e6)
    yield "gpu_clock_limit_hertz", "The limit that the inventory sets on that clock.", limit
    busy = one(gpu.percent_busy and gpu.percent_busy / 100)
    yield "gpu_busy_ratio", "The share of the time in which the GPU works.", busy
    ends = {_label("name", host): _timestamp(at) for host, at in certificates.items()}
    yield "certificate_expiry_timestamp_seconds", "When the certificate that a host shows expires.", ends


def _of_usage(usage: dict[str, Names], by_model_too: bool) -> Metrics:
    for count in COUNTS:
        words = count.replace("_", " ")
        by_name = {_label("name", name): getattr(counts, count) for name, counts in added(usage.values()).items()}
        yield f"usage_{count}_total", f"The {words} of each name.", by_name
        if by_model_too:
            sums = {model: sum(getattr(counts, count) for counts in names.values()) for model, names in usage.items()}
            by_model = {_label("model", model): number for model, number in sums.items()}
            yield f"model_{count}_total", f"The {words} of each model.", by_model


def _timestamp(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()


def _label(name: str, text: str) -> str:
    escaped = text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{{{name}="{escaped}"}}'
