"""Programs that the tests install into the cache folder on first use."""

import os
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


def node():
    """The folder of a Node that is new enough for every coding agent."""
    return from_conda_forge("nodejs-22", "nodejs=22")


def from_npm(package, version, *companions):
    """The folder of the package's programs. They need node() on the PATH."""
    npm = [node() / "npm", "install", "--silent", "--no-audit", "--no-fund", "--no-update-notifier"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(node()), prepend=os.pathsep)
        folder = installed(f"{package.rpartition('/')[2]}-{version}", npm, [f"{package}@{version}", *companions])
    return folder / "node_modules/.bin"
