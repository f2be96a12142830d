"""vLLM, Triton and FlashInfer keep compiled kernels under the engine's HOME."""

from dataclasses import fields, replace

from host.records.releases import Release
from host.system import machine


def test_it_outlives_a_release_but_not_a_runtime_or_driver(monkeypatch):
    blank = Release(**dict.fromkeys(field.name for field in fields(Release) if field.name != "server"))

    def home(release, runtime, driver):
        monkeypatch.setattr(machine, "driver", lambda: driver)
        return replace(blank, id=release, runtime=runtime, environment={}).process_environment()["HOME"]

    first = home("one", "aaaa", "580.95")
    assert home("two", "aaaa", "580.95") == first
    assert first not in (home("one", "bbbb", "580.95"), home("one", "aaaa", "580.126"))
