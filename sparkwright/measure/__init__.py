"""`sparkwright bench` and `sparkwright ladder`: measurements that judge no deploy."""

import time


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
