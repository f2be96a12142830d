"""Virtual environments from hash locks: the tools (uv and the hub client), and vLLM's runtimes."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import id_of
from host.contract.wording import Say
from host.records import store

# The first of these found in an installer's output names the cause.
DIAGNOSES = {
    "no space left": "The disk is full. Free some space, and deploy again.",
    "hash mismatch": "A wheel does not match its hash in the lock. Distrust the index, or make the lock again.",
    "do not match the hashes": "A wheel does not match its hash in the lock. Distrust the index.",
    "certificate": "The index's certificate is not trusted. Set spark_ca_bundle.",
    "": "Check that the host reaches the package index (spark_index_url, spark_proxy), or that spark_bundle fits it.",
}


def complete_lock(folder: Path) -> str | None:
    """The id of the lock that is installed there. A new system Python breaks every environment made on the old one."""
    marker = (store.read(folder / paths.MARKER, dict) if folder.is_dir() else None) or {}
    return marker["lock"] if marker.get("python") == _python_version() else None


def install_tools(say: Say, lock: str, wheels: str | None) -> None:
    say("Installing uv and the Hugging Face client")
    with _building(paths.TOOLS, lock, wheels) as requirements:
        _run(paths.PYTHON, "-m", "venv", paths.TOOLS)
        _run(paths.TOOLS / "bin/pip", "install", "--quiet", "--no-cache-dir", "--no-compile", *requirements)


def install_runtime(say: Say, lock: str, wheels: str | None) -> None:
    folder = paths.RUNTIMES / id_of(lock)
    uv = [str(paths.TOOLS / "bin/uv"), "--no-config", "--no-python-downloads", f"--cache-dir={paths.UV_CACHE}"]
    say(f"Installing {lock.count('==')} wheels into {folder}")
    with _building(folder, lock, wheels) as requirements:
        _run(*uv, "venv", "--quiet", "--allow-existing", "--python", paths.PYTHON, folder)
        _run(*uv, "pip", "install", "--quiet", "--python", folder, "--compile-bytecode", *requirements)


@contextmanager
def _building(folder: Path, lock: str, wheels: str | None) -> Iterator[list[str | Path]]:
    """Yields the installer's arguments. The marker claims the folder first, and declares it complete last."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        store.write(folder / paths.MARKER, {})
        (folder / "lock.txt").write_text(lock)
        source = ["--no-index", "--find-links", wheels] if wheels else []
        yield [*source, "--require-hashes", "--no-deps", "--only-binary", ":all:", "--requirement", folder / "lock.txt"]
        store.flush(folder)
        store.write(folder / paths.MARKER, {"lock": id_of(lock), "python": _python_version()})
    except (Problem, OSError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        remedy = next(remedy for sign, remedy in DIAGNOSES.items() if sign in str(error).lower())
        if "no space left" in str(error).lower():
            shutil.rmtree(paths.UV_CACHE, ignore_errors=True)  # the running server needs a disk with room
        raise Problem(f"Could not install {folder}. {remedy}\n{str(error)[-1200:]}") from error


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if result.returncode:
        raise Problem(result.stdout.strip())


def _python_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"
