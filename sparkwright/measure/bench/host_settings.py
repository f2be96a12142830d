"""The settings of a host's release, which a saved run records so that a comparison can show what changed."""

from pyinfra.api import Host

from checks.outcome import Json
from host.contract import paths
from host.contract.secrecy import masked
from host.contract.servers import Server
from sparkwright import remote
from sparkwright.remote import program

PROGRAM = paths.RUN / "bench.pyz"  # this kit's supervisor, since the host's may be too old to describe a release


def read(host: Host, release_id: str, server: Server) -> Json:
    program.upload(host, PROGRAM)
    stored = remote.supervisor(host, PROGRAM, server).describe_release(release_id=release_id).settings
    return stored | {"spark_extra_args": masked(stored.get("spark_extra_args", []))}  # early releases hold secrets here
