"""Find the numbers in a graph that follow its input's height and width, for `pi_runtime.reshaping`."""

import io
import json
import zipfile

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from pi_runtime.inference.reshaping import SIZE_FIELDS_MEMBER

_OP = schema.BuiltinOperator
# Ops that are told their output's size: which input says it, and where in that the height stands.
_TOLD = {_OP.RESIZE_BILINEAR: (1, 0), _OP.RESHAPE: (1, 1), _OP.TRANSPOSE_CONV: (0, 1)}


def with_size_fields(graph: bytes) -> bytes:
    """The graph, followed by a ZIP that holds the list."""
    model = schema.Model.GetRootAs(graph)
    subgraph, start = model.Subgraphs(0), np.frombuffer(graph, np.uint8).ctypes.data
    shape = subgraph.Tensors(subgraph.Inputs(0)).ShapeAsNumpy()[1:3]
    strides, fields = {subgraph.Inputs(0): np.ones(2, int)}, []

    def note(size: np.ndarray, stride: np.ndarray) -> None:
        """`size` is a view of the graph's own bytes."""
        offsets = size.ctypes.data - start + np.array([0, 4])
        fields.extend(np.column_stack([offsets, (0, 1), stride, size - shape // stride]).tolist())

    note(shape, strides[subgraph.Inputs(0)])
    for op in map(subgraph.Operators, range(subgraph.OperatorsLength())):
        kind, output = model.OperatorCodes(op.OpcodeIndex()).BuiltinCode(), op.Outputs(0)
        if kind == _OP.MEAN or strides.keys().isdisjoint(op.InputsAsNumpy()):
            continue  # A mean over the picture, and what is made of that or of weights alone, has one size.
        size = subgraph.Tensors(output).ShapeAsNumpy()[1:3]
        strides[output] = strides[op.Inputs(0)] if kind == _OP.PAD else shape // size
        note(size, strides[output])
        if kind in _TOLD:
            place, first = _TOLD[kind]
            constant = model.Buffers(subgraph.Tensors(op.Inputs(place)).Buffer()).DataAsNumpy()
            note(constant.view("<i4")[first : first + 2], strides[output])
    content = io.BytesIO(graph)
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(SIZE_FIELDS_MEMBER, json.dumps(fields))
    return content.getvalue()
