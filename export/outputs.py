"""Corrections to an int8 graph's last ops: the range that they can say, and the constant that rounding adds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from pi_runtime.inference.description import Description
from pi_runtime.inference.network import Network

_SPREADS = (0.005, 2.0)
# int8's 256 levels of log depth are about 2 % apart over this ratio of distances.
_WIDEST_RANGE_RATIO = 100
_LARGEST_SHARE = 0.99  # A sigmoid never reaches 1.


def with_int8_range(description: Description, exact: Sequence[np.ndarray]) -> Description:
    """With a near end that int8 can afford, and no farther than any of these encoded outputs."""
    nearest_m, farthest_m = description.depth_range_m
    seen_m = float(np.exp(description.log_depth(np.min(exact))))
    return replace(
        description, depth_range_m=(max(nearest_m, min(farthest_m / _WIDEST_RANGE_RATIO, seen_m)), farthest_m)
    )


def with_whole_range(graph: bytes, description: Description) -> bytes:
    """The graph with its levels spread over all of the stated range, at any focal length that the model knows.

    The converter spreads them over what the calibration frames happened to show.
    """
    (nearest_m, farthest_m), (shortest, longest) = description.depth_range_m, description.focal_range_px
    ends_m = np.array([nearest_m / longest, farthest_m / shortest]) * description.reference.fx
    shares = np.minimum(ends_m / farthest_m, _LARGEST_SHARE)
    encoded = np.log(ends_m if description.encoding == "log_depth" else shares / (1 - shares))
    patched = bytearray(graph)
    subgraph = schema.Model.GetRootAs(patched).Subgraphs(0)
    for index, (low, high) in zip(_outputs(subgraph), (encoded, np.log(_SPREADS)), strict=False):
        low, high = min(low, 0), max(high, 0)  # One of the levels must stand for 0.
        step = (high - low) / 254  # That leaves one to spare for rounding it.
        quantization = subgraph.Tensors(index).Quantization()
        quantization.ScaleAsNumpy()[:], quantization.ZeroPointAsNumpy()[:] = step, math.ceil(-low / step) - 128
    return bytes(patched)


def without_bias(graph: bytes, pictures: Sequence[np.ndarray], exact: Sequence[np.ndarray]) -> bytes:
    """The graph with depth's last bias moved, so that it gives the `exact` encoded outputs on average."""
    network = Network(graph)
    error = np.mean([np.mean(output.encoded - each) for output, each in zip(network(*pictures), exact, strict=True)])
    patched = bytearray(graph)
    model = schema.Model.GetRootAs(patched)
    subgraph = model.Subgraphs(0)
    ops = map(subgraph.Operators, range(subgraph.OperatorsLength()))
    last = next(op for op in ops if op.Outputs(0) == _outputs(subgraph)[0])
    bias = subgraph.Tensors(last.InputsAsNumpy()[-1])
    model.Buffers(bias.Buffer()).DataAsNumpy().view(np.int32)[:] -= round(error / bias.Quantization().Scale(0))
    return bytes(patched)


def _outputs(subgraph: schema.SubGraph) -> list[int]:
    """Depth's tensor, then that of any spread, which is the coarser."""
    return sorted(subgraph.OutputsAsNumpy(), key=lambda index: -subgraph.Tensors(index).ShapeAsNumpy().prod())
