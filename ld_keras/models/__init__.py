"""Named depth networks. Each takes RGB from 0 to 255 and gives metres as its reference camera would see them."""

from ld_keras.models.registry import (
    MODELS,
    batch_norms,
    build,
    encoded_output,
    gmac,
    parameter_count,
    start_at_depth,
    start_statistics,
)

__all__ = [
    "MODELS",
    "batch_norms",
    "build",
    "encoded_output",
    "gmac",
    "parameter_count",
    "start_at_depth",
    "start_statistics",
]
