"""Named depth networks. Each takes RGB from 0 to 255 and gives metres as its reference camera would see them."""

from ld_keras.models.graph.measures import batch_norms, gmac, learning_layers, measure_statistics, parameter_count
from ld_keras.models.graph.surgery import accept_any_size, calls_replaced, nested_layers
from ld_keras.models.head import encoded_outputs, encoding_of, keep_metres, start_at_depth
from ld_keras.models.registering import register_encoder, register_model
from ld_keras.models.registry import MODELS, architecture, build

__all__ = [
    "MODELS",
    "accept_any_size",
    "architecture",
    "batch_norms",
    "build",
    "calls_replaced",
    "encoded_outputs",
    "encoding_of",
    "gmac",
    "keep_metres",
    "learning_layers",
    "measure_statistics",
    "nested_layers",
    "parameter_count",
    "register_encoder",
    "register_model",
    "start_at_depth",
]
