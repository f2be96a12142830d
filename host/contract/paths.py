"""Names and places of what a box has once. servers.py has those of each server."""

from pathlib import Path

from . import keys

USER = "sparkwright"
SENTINEL_UNIT = "sparkwright-sentinel.service"
VERIFY_TIMER = "sparkwright-verify.timer"
CLUSTER_UNIT = "sparkwright-cluster.service"
DOOR_UNIT = "sparkwright-door.service"
ALERTS_UNIT = "sparkwright-alerts.service"
METRICS_UNIT = "sparkwright-metrics.service"
UPDATE_UNIT = "sparkwright-update.service"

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

VAR = Path("/var/lib/sparkwright")
CHECKPOINTS = VAR / "checkpoints"
MODELS_FOLDERS = VAR / "models-folders"  # spark_models_dir, and during a move also the folders that it leaves
CHECKPOINT_RECORDS = VAR / "checkpoint-records"
COMPILE_CACHES = VAR / "compile-caches"
UV_CACHE = VAR / "uv-cache"
BUNDLE = VAR / "bundle"
PACKAGES_ADDED = VAR / "packages-added"
SWAPPINESS_BEFORE = VAR / "swappiness-before"
WHEEL_SOURCE = VAR / "wheel-source.json"
LINK = VAR / "link.json"
USAGE = VAR / "usage"
ALERTS_STATE = VAR / "alerts.json"
UPDATE = VAR / "update"  # of the system: the latest one
UPDATE_RECORD = UPDATE / "update.json"
UPDATE_LISTS = UPDATE / "apt-lists"
UPDATE_PROXY = UPDATE / "proxy"
OLD_PACKAGES = UPDATE / "old-packages"

KEYS = Path("/etc/sparkwright/api-keys")
NAMED_KEYS = KEYS.with_name(keys.NAMED_FILE)
OWNER_KEY = KEYS.with_name(keys.OWNER_FILE)
CHECKS_KEY = KEYS.with_name(keys.CHECKS_FILE)
RESTORED_KEYS = KEYS.with_name("restored-keys")  # ids of the keys in clear that a restore has brought back
DOOR = KEYS.with_name("door")  # HAProxy reads each .cfg in it
DOOR_SETTINGS = DOOR / "settings.json"
HTTPS = KEYS.with_name("https")
HOP_PEM = HTTPS / "hop.pem"  # the host's own certificate and key, by which routers know it
HTTPS_ONLY = HTTPS / "only"  # an engine from before the door has its port closed to other hosts
ALERTS_SETTINGS = KEYS.with_name("alerts.json")
METRICS_SETTINGS = KEYS.with_name("metrics.json")
CLOCK_LIMIT = KEYS.with_name("gpu-clock-limit")  # in MHz
ROUTER_KEYS = KEYS.with_name("router-keys")
ROUTER_TLS = KEYS.with_name("router-tls")  # the certificates by which it knows its servers
RUN = Path("/run/sparkwright")
DOOR_KEYS = RUN / "door-keys"  # the hash of each valid key, by which the door tells colleagues from strangers
MODELS = RUN / "models.json"  # what each server serves, for the others' guards
STARTS = RUN / "starts"  # the folder whose lock a server holds while it claims its turn to start
# /run is in memory, so these can be written when the disk is full.
UNSAVED_USAGE = RUN / "usage"
UNSAVED_ALERTS_STATE = RUN / "alerts.json"
LEASE = RUN / "deploy.lease"  # a token, the pid of the holder's session, and the holder's name
LINK_PORT = 829  # where a cluster's nodes call each other

MARKER = "sparkwright.json"  # in each virtual environment that the kit made
LOCK = "lock.txt"  # beside it
MODELS_MARK = ".sparkwright-models"  # in spark_models_dir
USERS_CACHES = [f"{home}/.cache/huggingface/hub" for home in ("root", "home/*")]  # patterns, below /
PARTIAL = ".sparkwright-partial"  # suffix of a download that can be resumed
