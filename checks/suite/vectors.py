"""An embedder gives the vectors that it gave in the baseline. If they move, every index built on them is spoilt."""

import struct
from base64 import b64decode, b64encode

from .. import pooling
from ..outcome import Failed
from ..probe import Probe

TEXTS = (
    "Tide tables",
    "The ferry leaves at dawn, unless the harbour is closed by fog.",
    "def area(radius): return 3.14159 * radius ** 2",
    "Die Bibliothek öffnet um neun Uhr. " * 3,
)
LEAST_COSINE = 0.999


def run(probe: Probe) -> str:
    now = [pooling.vectors(probe, [text])[0] for text in TEXTS]
    earlier = probe.endpoint.baseline.figures("vectors").get("vectors") if probe.endpoint.baseline else None
    if not earlier:
        probe.figures["vectors"] = list(map(_packed, now))
        return f"recorded {len(now)} vectors of {len(now[0]):,} numbers, for later runs to compare"
    cosine = min(map(pooling.cosine, map(_unpacked, earlier), now))
    # The first vectors are handed on, so that small moves cannot add up unnoticed.
    probe.figures |= {"vectors": earlier, "least_cosine": round(cosine, 5)}
    if cosine < LEAST_COSINE:
        raise Failed(
            f"the vectors have moved: one has a cosine of {cosine:.4f} with the baseline's",
            expected=f"a cosine of {LEAST_COSINE} or more, so that indexes built earlier still match",
            cause="other weights, another pooling, or a changed runtime or driver",
            remedy="roll it back; or build each index again, and run `sparkwright verify --server NAME --new-baseline`",
        )
    return f"the vectors are those of the baseline (cosine {cosine:.4f})"


def _packed(vector: pooling.Vector) -> str:
    return b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()


def _unpacked(text: str) -> pooling.Vector:
    return [number for (number,) in struct.iter_unpack("<f", b64decode(text))]
