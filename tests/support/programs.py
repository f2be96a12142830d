"""Programs that the tests install into the cache folder on first use."""

import shutil
import subprocess

import pytest

from rehearsal.cache import CACHE, exclusively


def installed(name, tool, arguments):
    """A folder in the cache, filled on first use by `tool --prefix FOLDER arguments`."""
    folder = CACHE / name
    done = CACHE / f"{name}.complete"
    with exclusively(name):
        if not done.exists():
            if not shutil.which(tool[0]):
                pytest.skip(f"{name} is installed with {tool[0]}, which is not on the PATH")
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([*tool, "--prefix", folder, *arguments], check=True)
            done.touch()
    return folder


def from_conda_forge(name, package):
    create = ["micromamba", "create", "--quiet", "--yes"]
    return installed(name, create, ["--override-channels", "-c", "conda-forge", package]) / "bin"
