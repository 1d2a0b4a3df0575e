"""Named depth networks. Each takes RGB from 0 to 255 and gives metres as its reference camera would see them."""

from ld_keras.models.registry import (
    MODELS,
    batch_norms,
    build,
    encoded_output,
    gmac,
    keep_metres,
    measure_statistics,
    parameter_count,
    start_at_depth,
)

__all__ = [
    "MODELS",
    "batch_norms",
    "build",
    "encoded_output",
    "gmac",
    "keep_metres",
    "measure_statistics",
    "parameter_count",
    "start_at_depth",
]
