"""The host's metrics: what the controller asks for, and the page in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from .decisions.alerting import people_get_answers
from .manifest import id_of
from .usage import Names
from .vitals import Gpu, Vitals
from .wire import dump

Samples = float | Mapping[str, float] | None  # one value, one for each name, or none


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


def page(vitals: Vitals, restarts: int, usage: Names, certificates: dict[str, str]) -> str:
    lines = []
    for short_name, meaning, samples in _metrics(vitals, restarts, usage, certificates):
        name = f"sparkwright_{short_name}"
        if isinstance(samples, Mapping):
            found = [f'{name}{{name="{_escaped(label)}"}} {value}' for label, value in samples.items()]
        else:
            found = [] if samples is None else [f"{name} {float(samples)}"]
        if found:
            kind = "counter" if name.endswith("_total") else "gauge"
            lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}", *found]
    return "\n".join(lines) + "\n"


def _metrics(
    vitals: Vitals, restarts: int, usage: Names, certificates: dict[str, str]
) -> Iterator[tuple[str, str, Samples]]:
    status, last = vitals.status, vitals.status.last_verification
    yield "readings_timestamp_seconds", "When these readings were taken.", vitals.now.timestamp()
    yield "healthy", "Whether the server answers.", people_get_answers(vitals, certificates)
    yield "verified", "Whether the release has passed its gate on this machine as it is now.", status.verified
    yield "paused", "Whether it was stopped by hand, or is being activated.", bool(status.stopped or status.activating)
    yield "engine_restarts_total", "Crashes of the engine, each followed by a restart.", restarts
    if last:
        yield "last_verification_timestamp_seconds", "When verify last ran.", _timestamp(last.at)
        yield "last_verification_passed", "Whether each check passed when it last ran.", not vitals.failing_checks
    yield "memory_available_bytes", "Free memory, which the GPU shares.", vitals.available_memory
    yield "disk_free_ratio", "The free share of the disk that holds the kit's files.", vitals.free_disk
    gpu = vitals.gpu or Gpu(None, None, None, None)
    yield "gpu_temperature_celsius", "The GPU's temperature.", gpu.celsius
    yield "gpu_power_watts", "The GPU's power draw.", gpu.watts
    yield "gpu_clock_hertz", "The clock of the GPU's cores.", gpu.megahertz and gpu.megahertz * 1e6
    yield "gpu_busy_ratio", "The share of the time in which the GPU works.", gpu.percent_busy and gpu.percent_busy / 100
    ends = {host: _timestamp(at) for host, at in certificates.items()}
    yield "certificate_expiry_timestamp_seconds", "When the certificate that a host shows expires.", ends
    for count in ("requests", "errors", "prompt_tokens", "completion_tokens"):
        by_name = {name: getattr(counts, count) for name, counts in usage.items()}
        yield f"usage_{count}_total", f"The {count.replace('_', ' ')} of each name.", by_name


def _timestamp(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()


def _escaped(label: str) -> str:
    return label.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
