"""The roles, for a pyinfra deploy of your own. docs/architecture.md shows how."""

from roles import base, bundle, checkpoint, preflight, release, router, runtime, service, verify
from sparkwright.connections import target_of

__all__ = [
    "base",
    "bundle",
    "checkpoint",
    "preflight",
    "release",
    "router",
    "runtime",
    "service",
    "target_of",
    "verify",
]
