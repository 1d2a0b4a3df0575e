"""Take out the constant that rounding adds to an int8 network's output, which would scale every distance."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from pi_runtime.network import Network


def without_bias(graph: bytes, pictures: Sequence[np.ndarray], exact: Sequence[np.ndarray]) -> bytes:
    """The graph with its last convolution's bias moved, so that it gives the `exact` outputs on average."""
    network = Network(graph)
    error = np.mean([np.mean(network(pixels) - output) for pixels, output in zip(pictures, exact, strict=True)])
    corrected = bytearray(graph)
    model = schema.Model.GetRootAs(corrected)
    subgraph = model.Subgraphs(0)
    bias = subgraph.Tensors(subgraph.Operators(subgraph.OperatorsLength() - 1).Inputs(2))
    model.Buffers(bias.Buffer()).DataAsNumpy().view(np.int32)[:] -= round(error / bias.Quantization().Scale(0))
    return bytes(corrected)
