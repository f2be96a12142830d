"""Fills a bundle's folder, keeping whatever is already there and right."""

import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

from pyinfra.api import Host

from host.contract.errors import Problem
from host.contract.secrecy import redact
from host.contract.wording import Say
from sparkwright.errors import Failure
from sparkwright.release.sources import Source
from sparkwright.remote import network, streams
from sparkwright.settings import Settings

from .manifest import Checkpoint, sha256

AT_ONCE = 4
NEWEST_GLIBC = 39  # DGX OS 7


def packages(host: Host, settings: Settings, names: list[str], folder: Path) -> tuple[list[Path], list[str]]:
    """The files, and the architecture, Python and OS that they are for. Only a host's own apt knows those."""
    variables = {"names": " ".join(names), "options": "\n".join(network.apt_proxy(settings))}
    script = "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    folder.mkdir(exist_ok=True)
    files = []
    with streams.command(host, "sh") as (stdin, stdout):
        stdin.write(script.encode() + Path(__file__).with_name("packages.sh").read_bytes())
        stdin.close()
        with suppress(tarfile.ReadError), tarfile.open(fileobj=stdout, mode="r|") as archive:  # the status says why
            for member in (member for member in archive if member.isfile()):
                # Not extract(): its filter of unsafe names is missing from Debian 12's Python.
                files.append(folder / Path(member.name).name)
                with files[-1].open("wb") as file:
                    shutil.copyfileobj(cast(IO[bytes], archive.extractfile(member)), file)
    return files, (folder / "made-for").read_text("utf-8").split()


def wheels(lock: str, architecture: str, python: str, folder: Path, say: Say) -> list[Path]:
    """One pip for each wheel, since pip saves nothing until all that it was asked for has come."""
    glibcs = [f"_2_{minor}" for minor in range(NEWEST_GLIBC, 4, -1)] + ["2014", "2010", "1"]
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-cache-dir"]
    pip += ["--no-deps", "--require-hashes", "--only-binary=:all:", f"--python-version={python}"]
    pip += [f"--platform=manylinux{glibc}_{architecture}" for glibc in glibcs]
    folder.mkdir(parents=True, exist_ok=True)
    here = {sha256(path): path for path in folder.glob("[!.]*.whl")}

    def fetch(requirement: str) -> Path:
        if found := here.keys() & re.findall(r"sha256:(\w+)", requirement):
            return here[found.pop()]
        with TemporaryDirectory(dir=folder) as draft:
            Path(draft, "pin").write_text(requirement, "utf-8")
            result = subprocess.run([*pip, "-r", f"{draft}/pin", "-d", draft], capture_output=True, text=True)
            if result.returncode:
                complaint = redact(result.stderr.strip()[-600:], [])
                raise Failure(f"Could not download {requirement.split()[0]}. Check spark_index_url.\n{complaint}")
            (wheel,) = Path(draft).glob("*.whl")
            say(f"{wheel.name}: {wheel.stat().st_size / 1e6:,.1f} MB")
            return wheel.replace(folder / wheel.name)

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        return list(pool.map(fetch, re.findall(r"^\w.*(?:\n[ \t]+.*)*", lock, re.MULTILINE)))
    finally:
        pool.shutdown(cancel_futures=True)


def checkpoint(source: Source, folder: Path, say: Say) -> tuple[list[Path], Checkpoint]:
    from host.installer import download, hub

    model, revision = source.model, source.revision
    try:
        with hub.explained(model, revision):
            commit, files = hub.resolve_patiently(say, model, revision, source.pinned)
            download.blobs(say, folder, model, commit, files)
    except Problem as problem:
        raise Failure(source.reworded(problem)) from problem
    record = {"model": model, "revision": revision, "commit": commit, "files": list(map(asdict, files))}
    return [folder / file.blob for file in files], Checkpoint.model_validate(record)
