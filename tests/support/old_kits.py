"""Released kits, taken from git."""

import json
import shutil
import subprocess
import sys

import yaml

from host.contract import paths
from sparkwright import KIT
from sparkwright.release import locks
from tests.support.box import Run

NAME_SETTINGS = "import json, sparkwright.settings as s; print(json.dumps(list(s.Settings.model_fields)))"


class OldKit:
    """Runs a command on a copy of the present inventory: `old_kit(box, "deploy").exits(0)`."""

    def __init__(self, commit, folder):
        git = ["git", "-c", f"safe.directory={KIT}"]  # the tests run as root, in a checkout that is someone else's
        archive = subprocess.run([*git, "archive", commit], cwd=KIT, stdout=subprocess.PIPE)
        assert archive.returncode == 0, f"This checkout lacks commit {commit}. Run `git fetch --unshallow`."
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        self.source, self.inventory = folder, folder / "old-inventory"
        self._python = ["env", f"PYTHONPATH={folder}", sys.executable]
        names = json.loads(subprocess.check_output([*self._python, "-c", NAME_SETTINGS], cwd=folder))
        self._settings = {f"spark_{name}" for name in names}

    def __call__(self, box, *arguments, with_its_own_locks=False):
        """With today's locks, it finds the runtime installed."""
        shutil.rmtree(self.inventory, ignore_errors=True)
        shutil.copytree(box.inventory, self.inventory)
        if not with_its_own_locks:
            shutil.copytree(locks.SHIPPED, self.inventory / "locks")
        # It refuses a newer setting. The oldest drafts only with MTP, which the stand-in model lacks.
        shared = self.inventory / "group_vars/all.yml"
        known = {name: value for name, value in yaml.safe_load(shared.read_text()).items() if name in self._settings}
        shared.write_text(yaml.safe_dump(known | {"spark_speculative_tokens": 0}))
        return Run([*self._python, "-m", "sparkwright", *arguments, "-i", self.inventory], cwd=self.source)


def leave_only_the_runtime(box):
    """Of the kit's files on a disk from tests/support/disks.py, which today's kit made."""
    box.sh("systemctl stop 'sparkwright-*'; dpkg --purge haproxy")
    units = f"{paths.UNITS}/sparkwright-* {paths.UNITS}/*.wants/sparkwright-*"
    box.sh(f"rm -rf {units} {paths.PROGRAM}* {paths.KEYS.parent} {paths.RUN}; systemctl daemon-reload")
