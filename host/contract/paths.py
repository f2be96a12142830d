"""Names and places on the host."""

from pathlib import Path

USER = "sparkwright"
ENGINE_UNIT = "sparkwright-vllm.service"
ACTIVATE_UNIT = "sparkwright-activate.service"
SENTINEL_UNIT = "sparkwright-sentinel.service"
VERIFY_UNIT = "sparkwright-verify.service"
VERIFY_TIMER = "sparkwright-verify.timer"
CLUSTER_UNIT = "sparkwright-cluster.service"
BENCH_UNIT = "sparkwright-bench.service"
ROUTER_UNIT = "sparkwright-router.service"

UNITS = Path("/etc/systemd/system")
PYTHON = "/usr/bin/python3"
OPT = Path("/opt/sparkwright")
PROGRAM = OPT / "supervisor.pyz"
# The supervisor's generation. Kits that know of none write their supervisor to this folder's name, and so fail.
GENERATION = OPT / "supervisor.pyz.new/generation"
TOOLS = OPT / "tools"
BIN = OPT / "bin"
RUNTIMES = OPT / "runtimes"
RELEASES = OPT / "releases"
CURRENT = OPT / "current"

VAR = Path("/var/lib/sparkwright")
CHECKPOINTS = VAR / "checkpoints"
CHECKPOINT_RECORDS = VAR / "checkpoint-records"
COMPILE_CACHES = VAR / "compile-caches"
UV_CACHE = VAR / "uv-cache"
REPORTS = VAR / "reports"
VERIFICATIONS = VAR / "verifications"
BUNDLE = VAR / "bundle"
PACKAGES_ADDED = VAR / "packages-added"
SWAPPINESS_BEFORE = VAR / "swappiness-before"
STATE = VAR / "state.json"
STATE_COPY = VAR / "state.copy.json"
WHEEL_SOURCE = VAR / "wheel-source.json"
LINK = VAR / "link.json"

KEYS = Path("/etc/sparkwright/api-keys")
ROUTER_KEYS = KEYS.with_name("router-keys")
ROUTER_CONFIG = KEYS.with_name("router.cfg")
RUN = Path("/run/sparkwright")
READY = RUN / "ready"  # exists while routers may send this host requests
# /run is in memory, so these can be written when the disk is full.
CURRENT_THIS_BOOT = RUN / "current"
UNSAVED_STATE = RUN / "state.json"
UNSAVED_REPORTS = RUN / "reports"
GUARD_NOTES = Path("/run/sparkwright-guard")  # the engine unit's RuntimeDirectory
LEASE = RUN / "deploy.lease"  # a token, the pid of the holder's session, and the holder's name
BENCH_LOG = RUN / "bench.log"
LINK_PORT = 829  # where a cluster's worker takes orders

MARKER = "sparkwright.json"  # in each virtual environment that the kit made
LOCK = "lock.txt"  # beside it
PARTIAL = ".sparkwright-partial"  # suffix of a download that can be resumed
