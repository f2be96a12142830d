import threading
from contextlib import contextmanager

import psutil


@contextmanager
def process_lists():
    """Every command line seen on this machine, and so in its guests."""
    seen, done = set(), threading.Event()

    def sample():
        while not done.wait(0.05):
            seen.update(" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield seen
    finally:
        done.set()
        sampler.join()
