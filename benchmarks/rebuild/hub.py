"""A hub on a guest's loopback, for downloads of a chosen size and duration: `hub.py FOLDER`.

The model `any/MEGABYTES-SECONDS` is the folder's files and that much padding, which takes that long to arrive.
"""

import hashlib
import json
import re
import sys
import time
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8600
COMMIT = "1" * 40
MEGABYTE = bytes(10**6)
PADDING = "padding.dat"


@cache
def listing(megabytes: int) -> list[dict[str, object]]:
    contents = {path.name: path.read_bytes() for path in Path(sys.argv[1]).iterdir()} | {PADDING: MEGABYTE * megabytes}
    return [
        {"type": "file", "oid": COMMIT, "path": name, "size": len(content)}
        | {"lfs": {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 1}}
        for name, content in contents.items()
    ]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if not (model := re.search(r"/any/(\d+)-(\d+)/", self.path)):
            self.send_error(404)
            return
        megabytes, seconds = map(int, model.groups())
        if "/revision/" in self.path:
            self.send([json.dumps({"id": "any/model", "sha": COMMIT}).encode()])
        elif "/tree/" in self.path:
            self.send([json.dumps(listing(megabytes)).encode()])
        elif self.path.endswith(PADDING):
            self.send([MEGABYTE] * megabytes, seconds)
        else:
            self.send([Path(sys.argv[1], Path(self.path).name).read_bytes()])

    def send(self, chunks: list[bytes], seconds: float = 0) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(sum(map(len, chunks))))
        self.end_headers()
        began = time.monotonic()
        for number, chunk in enumerate(chunks, 1):
            time.sleep(max(0, began + seconds * number / len(chunks) - time.monotonic()))
            self.wfile.write(chunk)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", PORT), Hub).serve_forever()
