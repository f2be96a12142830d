"""The real Prometheus and promtool, unpacked from apt's packages into the cache folder."""

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
import yaml

from rehearsal.cache import CACHE, exclusively
from sparkwright import KIT
from tests.support.vllm import free_port

RULES = KIT / "files/prometheus/rules.yml"
UNPACK = """
[ "$(id -u)" != 0 ] || apt-get -qq update || true
apt-get -qq download prometheus
apt-get -qq download promtool 2>/dev/null || true # a package of its own only in later releases
for deb in *.deb; do dpkg-deb --extract "$deb" unpacked; done
mv unpacked "$0"
"""


def program(name):
    with exclusively("prometheus"), tempfile.TemporaryDirectory(dir=CACHE) as work:
        if not (CACHE / "prometheus").exists():
            subprocess.run(["sh", "-ec", UNPACK, CACHE / "prometheus"], cwd=work, check=True)
    return CACHE / "prometheus/usr/bin" / name


def promtool(*arguments, stdin=""):
    done = subprocess.run([program("promtool"), *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def scraping(job):
    """Yields a function that gives the labels and value of each result of a query."""
    address = f"127.0.0.1:{free_port()}"

    def query(expression):
        with suppress(requests.RequestException):  # it is starting
            reply = requests.get(f"http://{address}/api/v1/query", params={"query": expression}, timeout=30).json()
            return [(result["metric"], float(result["value"][1])) for result in reply["data"]["result"]]

    with tempfile.TemporaryDirectory() as folder:
        often = {"scrape_interval": "2s", "evaluation_interval": "2s"}
        config = {"global": often, "rule_files": [str(RULES)], "scrape_configs": [job]}
        Path(folder, "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
        with subprocess.Popen([program("prometheus"), *flags], cwd=folder, env={"PATH": os.defpath}) as process:
            try:
                yield query
            finally:
                process.kill()
