"""Names and places on the host."""

from pathlib import Path

from . import keys

USER = "sparkwright"
ENGINE_UNIT = "sparkwright-vllm.service"
ACTIVATE_UNIT = "sparkwright-activate.service"
SENTINEL_UNIT = "sparkwright-sentinel.service"
VERIFY_UNIT = "sparkwright-verify.service"
VERIFY_TIMER = "sparkwright-verify.timer"
CLUSTER_UNIT = "sparkwright-cluster.service"
ROUTER_UNIT = "sparkwright-router.service"
HTTPS_UNIT = "sparkwright-https.service"
ALERTS_UNIT = "sparkwright-alerts.service"
METRICS_UNIT = "sparkwright-metrics.service"

UNITS = Path("/etc/systemd/system")
PYTHON = "/usr/bin/python3"
OPT = Path("/opt/sparkwright")
PROGRAM = OPT / "supervisor.pyz"
# The supervisor's generation. It must stay here, or a released kit would bring back its supervisor, and revoked keys
# with it: ccd378c looks only here, and 639a654 fails because it writes its supervisor to this folder's name.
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
USAGE = VAR / "usage"
ALERTS_STATE = VAR / "alerts.json"

KEYS = Path("/etc/sparkwright/api-keys")
NAMED_KEYS = KEYS.with_name(keys.NAMED_FILE)
OWNER_KEY = KEYS.with_name(keys.OWNER_FILE)
CHECKS_KEY = KEYS.with_name(keys.CHECKS_FILE)
RESTORED_KEYS = KEYS.with_name("restored-keys")  # ids of the keys in clear that a restore has brought back
HTTPS = KEYS.with_name("https")
HTTPS_SETTINGS = HTTPS / "settings.json"
HTTPS_CONFIG = HTTPS / "haproxy.cfg"
HTTPS_PEM = HTTPS / "owners.pem"  # the certificate and its key
HOP_PEM = HTTPS / "hop.pem"  # the host's own certificate and key, by which routers know it
HTTPS_ONLY = HTTPS / "only"  # exists while the plain port is closed to other hosts
ALERTS_SETTINGS = KEYS.with_name("alerts.json")
METRICS_SETTINGS = KEYS.with_name("metrics.json")
ROUTER_KEYS = KEYS.with_name("router-keys")
ROUTER_CONFIG = KEYS.with_name("router.cfg")
ROUTER_TLS = KEYS.with_name("router-tls")  # its certificate, and those by which it knows its servers
RUN = Path("/run/sparkwright")
READY = RUN / "ready"  # exists while routers may send this host requests
# /run is in memory, so these can be written when the disk is full.
CURRENT_THIS_BOOT = RUN / "current"
UNSAVED_STATE = RUN / "state.json"
UNSAVED_REPORTS = RUN / "reports"
UNSAVED_USAGE = RUN / "usage"
UNSAVED_ALERTS_STATE = RUN / "alerts.json"
GUARD_NOTES = Path("/run/sparkwright-guard")  # the engine unit's RuntimeDirectory
LEASE = RUN / "deploy.lease"  # a token, the pid of the holder's session, and the holder's name
LINK_PORT = 829  # where a cluster's worker takes orders

MARKER = "sparkwright.json"  # in each virtual environment that the kit made
LOCK = "lock.txt"  # beside it
PARTIAL = ".sparkwright-partial"  # suffix of a download that can be resumed
