"""Virtual environments from hash locks: the tools (uv and the hub client), and vLLM's runtimes."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from host.contract import paths
from host.contract.errors import Problem
from host.contract.manifest import id_of
from host.contract.servers import MAIN
from host.contract.wire import Json
from host.contract.wording import Say
from host.records import state, store

from . import integrity

UNFINISHED: Json = {}  # the marker of an install that has begun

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
    marker = _marker(folder) or {}
    return marker["lock"] if marker.get("python") == _python_version() else None


def install_tools(say: Say, lock: str, wheels: str | None) -> None:
    say("Installing uv and the Hugging Face client")
    with _building(paths.TOOLS, lock, wheels) as requirements:
        _run(paths.PYTHON, "-m", "venv", paths.TOOLS)
        _run(paths.TOOLS / "bin/pip", "install", "--quiet", "--no-cache-dir", "--no-compile", *requirements)


def install_runtime(say: Say, lock: str, wheels: str | None, thorough: bool = True) -> bool:
    """Whether anything had to be installed. A runtime that was once whole is mended in place, as it may be serving."""
    folder = paths.RUNTIMES / id_of(lock)
    if _site_packages(folder).is_dir() and _marker(folder) != UNFINISHED:
        return _repair(say, folder, lock, wheels, thorough)
    say(f"Installing {lock.count('==')} wheels into {folder}")
    with _building(folder, lock, wheels) as requirements:
        _install_with_uv(folder, requirements)
    return True


def distrust(folder: Path) -> None:
    """Has the next deploy examine a runtime."""
    if folder.is_dir():
        (folder / paths.MARKER).unlink(missing_ok=True)


def _repair(say: Say, folder: Path, lock: str, wheels: str | None, thorough: bool) -> bool:
    marker = _marker(folder) or {}
    installed_at = (folder / paths.MARKER).stat().st_mtime if marker else time.time()
    damaged = marker.get("damaged", {}) | integrity.damaged_wheels(_site_packages(folder), lock, installed_at, thorough)
    if not damaged and complete_lock(folder) and all((folder / name).exists() for name in ("pyvenv.cfg", "bin/python")):
        return False
    for wheel, name in damaged.items():
        say(f"Installing {wheel} again, since its {name} is missing or changed")
    try:
        store.write(folder / paths.MARKER, {"lock": id_of(lock), "damaged": damaged})
        if damaged:
            _uv("cache", "clean", *damaged)  # its files are hard links to the runtime's, and share their damage
        _install_with_uv(folder, [*_requirements(folder, lock, wheels), *(f"--reinstall-package={w}" for w in damaged)])
        _declare_complete(folder, lock)
    except (Problem, OSError) as error:
        raise _diagnosed(f"The runtime {folder} is damaged, and could not be repaired.", error) from error
    state.note(MAIN, f"Repaired the runtime {folder.name}: {', '.join(damaged) or 'its virtual environment'}.")
    return True


@contextmanager
def _building(folder: Path, lock: str, wheels: str | None) -> Iterator[list[str | Path]]:
    """Yields the installer's arguments. The marker claims the folder first, and declares it complete last."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        store.write(folder / paths.MARKER, UNFINISHED)
        yield _requirements(folder, lock, wheels)
        _declare_complete(folder, lock)
    except (Problem, OSError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        if "no space left" in str(error).lower():
            shutil.rmtree(paths.UV_CACHE, ignore_errors=True)  # the running server needs a disk with room
        raise _diagnosed(f"Could not install {folder}.", error) from error


def _requirements(folder: Path, lock: str, wheels: str | None) -> list[str | Path]:
    (folder / paths.LOCK).write_text(lock)
    source = ["--no-index", "--find-links", wheels] if wheels else []
    return [*source, "--require-hashes", "--no-deps", "--only-binary", ":all:", "--requirement", folder / paths.LOCK]


def _install_with_uv(folder: Path, arguments: list[str | Path]) -> None:
    _uv("venv", "--allow-existing", "--python", paths.PYTHON, folder)
    _uv("pip", "install", "--python", folder, "--compile-bytecode", *arguments)


def _declare_complete(folder: Path, lock: str) -> None:
    store.flush(folder)
    store.write(folder / paths.MARKER, {"lock": id_of(lock), "python": _python_version()})


def _diagnosed(headline: str, error: Exception) -> Problem:
    remedy = next(remedy for sign, remedy in DIAGNOSES.items() if sign in str(error).lower())
    return Problem(f"{headline} {remedy}\n{str(error)[-1200:]}")


def _marker(folder: Path) -> Json | None:
    return store.read_if_whole(folder / paths.MARKER, dict) if folder.is_dir() else None


def _site_packages(folder: Path) -> Path:
    return folder / f"lib/python{_python_version()}/site-packages"


def _uv(*arguments: str | Path) -> None:
    options = ["--quiet", "--no-config", "--no-python-downloads", f"--cache-dir={paths.UV_CACHE}"]
    _run(paths.TOOLS / "bin/uv", *options, *arguments)


def _run(*command: str | Path) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if result.returncode:
        raise Problem(result.stdout.strip())


def _python_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"
