"""A runtime is compared with its wheels' own records."""

import hashlib
import os
import py_compile
import shutil
from base64 import urlsafe_b64encode

import pytest

from host.installer.integrity import damaged_wheels

LOCK = "my-wheel==1.0 \\\n    --hash=sha256:00\nother==2.0 \\\n    --hash=sha256:00\n"
INSTALLED_AT = 2000
WHEELS = {
    "My_Wheel-1.0": {"mine/a,b.py": b"mine", "shared.py": b"overwritten", "../bin/tool": b"#!"},
    "other-2.0": {"shared.py": b"last", "patched.so": b"as it was recorded"},
}


def write_unnoticed(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (INSTALLED_AT - 1, INSTALLED_AT - 1))


def cut_bytecode(site, size):
    os.truncate(py_compile.compile(site / "mine/a,b.py"), size)


@pytest.fixture
def site(tmp_path):
    site = tmp_path / "site"
    for wheel, files in WHEELS.items():
        rows = [f"{wheel}.dist-info/RECORD,,"]
        (site / f"{wheel}.dist-info").mkdir(parents=True)
        for name, content in files.items():
            write_unnoticed(site / name, content)
            digest = urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            rows.append(f'"{name}",sha256={digest},{len(content)}')
        (site / f"{wheel}.dist-info/RECORD").write_text("\r\n".join(rows))
    write_unnoticed(site / "patched.so", b"as its maker then patched it")
    return site


@pytest.mark.parametrize(
    ("harm", "quickly", "thoroughly"),
    [
        (lambda site: None, [], []),
        (lambda site: (site / "../bin/tool").unlink(), ["my-wheel"], ["my-wheel"]),
        (lambda site: (site / "mine/a,b.py").write_text("cut"), ["my-wheel"], ["my-wheel"]),
        (lambda site: (site / "mine/a,b.py").touch(), [], []),
        (lambda site: write_unnoticed(site / "mine/a,b.py", b"mind"), [], ["my-wheel"]),
        (lambda site: write_unnoticed(site / "patched.so", b""), [], ["other"]),
        (lambda site: py_compile.compile(site / "mine/a,b.py"), [], []),
        (lambda site: cut_bytecode(site, 40), [], ["my-wheel"]),
        (lambda site: cut_bytecode(site, 8), [], []),  # Python reads the source instead
        (lambda site: (site / "shared.py").unlink(), ["my-wheel", "other"], ["my-wheel", "other"]),
        (lambda site: (site / "My_Wheel-1.0.dist-info/RECORD").write_bytes(b"\xff"), ["my-wheel"], ["my-wheel"]),
        (lambda site: shutil.rmtree(site / "My_Wheel-1.0.dist-info"), ["my-wheel"], ["my-wheel"]),
    ],
)
def test_the_wheels_to_install_again(site, harm, quickly, thoroughly):
    harm(site)
    assert sorted(damaged_wheels(site, LOCK, INSTALLED_AT, thorough=False)) == quickly
    assert sorted(damaged_wheels(site, LOCK, INSTALLED_AT, thorough=True)) == thoroughly
