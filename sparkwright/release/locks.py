"""Hash locks of vLLM: where they are, and how one is made."""

import subprocess
from pathlib import Path

from uv import find_uv_bin

from sparkwright import KIT, user_files
from sparkwright.errors import Failure

SHIPPED = KIT / "files/locks"
ARCHITECTURES = ("aarch64", "x86_64")


def name(version: str, architecture: str) -> str:
    return f"vllm-{version}-{architecture}.txt"


def tools() -> str:
    """The lock of uv and the hub client."""
    return (SHIPPED / "tools.txt").read_text("utf-8")


def find(version: str, architecture: str, inventory: Path) -> Path | None:
    """The inventory's own lock wins over a shipped one."""
    candidates = (folder / name(version, architecture) for folder in (inventory / "locks", SHIPPED))
    return next((path for path in candidates if path.is_file()), None)


def resolve(requirements: str, architecture: str, *uv_options: str) -> str:
    """Wheels only, for DGX OS's Python and glibc. No header or annotation, as they would record the index."""
    command = [
        *(find_uv_bin(), "pip", "compile", "-", "--quiet", "--generate-hashes", "--no-annotate", "--no-header"),
        *("--python-version", "3.12", "--python-platform", f"{architecture}-manylinux_2_39", "--only-binary", ":all:"),
        *uv_options,
    ]
    result = subprocess.run(command, input=requirements, capture_output=True, text=True)
    if result.returncode:
        raise Failure(f"uv could not resolve {requirements} for {architecture}:\n{result.stderr.strip()}")
    return result.stdout


def make(version: str, folder: Path, uv_options: list[str]) -> dict[Path, str]:
    """Writes a lock for each architecture, once all have resolved."""
    locks = {folder / name(version, each): resolve(f"vllm=={version}", each, *uv_options) for each in ARCHITECTURES}
    folder.mkdir(exist_ok=True)
    for path, text in locks.items():
        user_files.write(path.resolve(), text)
    return locks
