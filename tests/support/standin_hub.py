"""Run on a host as `python3 - FOLDER`: a hub on its own loopback, whose one model has the files of that folder."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

MODEL, COMMIT, PORT = "me/stand-in", "5" * 40, 8099


def describe(file):
    digest, size = hashlib.sha256(file.read_bytes()).hexdigest(), file.stat().st_size
    lfs = {"oid": digest, "size": size, "pointerSize": 1}
    return {"type": "file", "oid": digest[:40], "size": size, "path": file.name, "lfs": lfs}


if __name__ == "__main__":
    root, folder = Path("/srv/hub"), Path(sys.argv[1])
    replies = {"revision": {"id": MODEL, "sha": COMMIT}, "tree": [describe(file) for file in folder.iterdir()]}
    for route, reply in replies.items():
        (root / "api/models" / MODEL / route).mkdir(parents=True)
        (root / "api/models" / MODEL / route / "main").write_text(json.dumps(reply))
    (root / MODEL / "resolve").mkdir(parents=True)
    (root / MODEL / "resolve" / COMMIT).symlink_to(folder)
    server = ["python3", "-m", "http.server", "--bind", "127.0.0.1", "--directory", root, str(PORT)]
    subprocess.run(["systemd-run", "--unit", "hub", *server], check=True)
