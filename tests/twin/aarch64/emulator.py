"""An aarch64 machine under qemu-user, with DGX OS's version of Python and the wheels of a Spark's lock.

Each step is kept in the cache folder. Nothing else on this machine changes.
"""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from uv import find_uv_bin

from rehearsal import image
from rehearsal.cache import CACHE, exclusively
from sparkwright import KIT
from sparkwright.release import locks
from tests.support.programs import from_conda_forge
from tests.support.vllm import OLDEST

HOME = CACHE / "aarch64"
PACKAGES = "base-files,coreutils,dash,debianutils,gcc,libc-bin,libc6-dev,util-linux"
LINKS = {"cc": "gcc", "which": "which.debianutils"}  # the packages' scripts would have made them
SHARED = ["/proc", "/sys", "/dev", tempfile.gettempdir(), str(KIT), str(HOME)]
# Large, and little of it is imported. The emulator compiles that little, and keeps it.
SELDOM_IMPORTED = r"/(tests|testing|data|third_party|cudnn|tilelang|moe_ep|pygments)/|/models/(?!auto/|qwen)"


def command():
    """Runs what follows it on the emulated machine."""
    qemu = _once("qemu", lambda folder: image.extract(folder, "qemu-user")) / "usr/bin/qemu-aarch64"
    namespaces = ["unshare", "--user", "--map-root-user", "--mount"]
    return [*namespaces, "sh", Path(__file__).with_name("enter.sh"), qemu, _once("root", _make_root), ":".join(SHARED)]


def python(version):
    """The command that starts a Python with that version of vLLM."""
    return [*command(), _runtime(version) / "bin/python"]


def _runtime(version):
    lock = locks.SHIPPED / locks.name(version, "aarch64")
    name = f"runtime-{hashlib.sha256(lock.read_bytes()).hexdigest()[:12]}"
    return _once(name, lambda folder: _make_runtime(folder, lock))


def _once(name, make):
    folder, done = HOME / name, HOME / f"{name}.complete"
    with exclusively(f"aarch64-{name}"):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            HOME.mkdir(exist_ok=True)
            make(folder)
            done.touch()
    return folder


def _make_root(root):
    image.extract(root, PACKAGES, "--architectures=arm64")
    for name, program in LINKS.items():
        (root / "usr/bin" / name).symlink_to(program)
    for name in ("passwd", "group", "hosts"):
        shutil.copy(Path("/etc", name), root / "etc")
    # FlashInfer asks a Spark's nvcc for its version. One of the wheels holds that compiler.
    (root / "usr/local").mkdir(exist_ok=True)
    (root / "usr/local/cuda").symlink_to(_runtime(OLDEST) / "lib/python3.12/site-packages/nvidia/cu13")


def _make_runtime(folder, lock):
    native = from_conda_forge("python-3.12", "python=3.12") / "python"
    create = ["micromamba", "create", "--quiet", "--yes", "--no-pyc", "--platform", "linux-aarch64", "--prefix", folder]
    subprocess.run([*create, "--override-channels", "-c", "conda-forge", "python=3.12"], check=True)
    library = folder / "lib/python3.12"
    packages = library / "site-packages"
    shutil.rmtree(packages)  # conda's pip and setuptools are not in the lock
    install = [find_uv_bin(), "--quiet", "pip", "install", "--python", native, "--target", packages, "--no-deps"]
    subprocess.run([*install, "--python-platform=aarch64-manylinux_2_39", "--require-hashes", "-r", lock], check=True)
    # Bytecode is the same on every architecture. Some wheels hold files that do not compile.
    subprocess.run([native, "-m", "compileall", "-qq", "-x", SELDOM_IMPORTED, library], check=False)
