"""Reads the list of kernels, drivers and firmware packages that are known to be bad."""

from functools import cache

import yaml

from host.contract import wire
from host.contract.updates import KnownBad
from sparkwright import KIT


@cache
def read() -> list[KnownBad]:
    return wire.parse(list[KnownBad], yaml.safe_load((KIT / "files/known-bad.yml").read_bytes()))
