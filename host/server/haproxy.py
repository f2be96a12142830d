"""The configuration of the HAProxy that speaks HTTPS in front of the server."""

from pathlib import Path

from host.contract import paths
from host.contract.https import Https

DOWN = '{"error":{"type":"api_error","message":"The server is starting or stopped. Try again later."}}'
CONFIG = """\
# Managed by sparkwright.
global
    user haproxy
    group haproxy
    log stdout format raw daemon notice
    maxconn 1024

defaults
    mode http
    log global
    timeout connect 3s
    timeout http-request 60s
    # A reply that is not streamed is silent for as long as the model thinks.
    timeout client 24h
    timeout server 24h
    # Each token goes out as it comes.
    option http-no-delay
    # After a renewal, a kept connection is closed with its next reply, and not while a request may be on its way.
    option idle-close-on-response
    # A client that leaves frees the engine.
    option abortonclose
    # A kept connection could be closed by the server just as a request goes out on it.
    option http-server-close
    retries 0
    http-error status 503 content-type application/json string '{down}'

listen https
    bind {https.bind}:{https.port} ssl crt {pem} crt {hop} ssl-min-ver TLSv1.2 alpn http/1.1
    server engine {engine}
"""


def configuration(https: Https, engine: str, pem: Path) -> str:
    return CONFIG.format(https=https, engine=engine, pem=pem, hop=paths.HOP_PEM, down=DOWN)
