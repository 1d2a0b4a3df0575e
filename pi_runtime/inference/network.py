"""A `.tflite` graph as a function from pixels to floats, on ai-edge-litert or tflite-runtime."""

import importlib.util
import os
import zlib
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cv2
import numpy as np

from pi_runtime.errors import InputError
from pi_runtime.geometry.shapes import Shape
from pi_runtime.inference.description import Description, read_description
from pi_runtime.inference.reshaping import reshaped

# In order of preference: tflite-runtime 2.14 leaves int8 graphs outside XNNPACK, which is five times slower.
INTERPRETERS = {"ai-edge-litert": "ai_edge_litert.interpreter", "tflite-runtime": "tflite_runtime.interpreter"}
_SHAPES_KEPT = 3  # Each has an interpreter, with its own copy of the weights.


def find_interpreter() -> tuple[str, ModuleType]:
    """The name of the best installed interpreter's distribution, and its module."""
    for distribution, module in INTERPRETERS.items():
        if importlib.util.find_spec(module.partition(".")[0]):
            if distribution == "tflite-runtime" and not np.__version__.startswith("1."):
                raise InputError("tflite-runtime does not work with NumPy 2: pip install 'numpy<2'")
            return distribution, importlib.import_module(module)
    raise InputError("no TFLite interpreter is installed: install ld-keras with the extra [pi], or [pi32] on 32 bits")


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_model(path: Path) -> tuple[bytes, Description]:
    """A model file's graph and description, both checked: an interpreter may crash on a damaged graph."""
    with path.open("rb") as file:
        if file.read(8)[4:] != b"TFL3":
            raise InputError(f"{path}: not a TFLite model; `make export-tflite` writes one")
    content = path.read_bytes()
    description = read_description(path, content)
    if zlib.crc32(memoryview(content)[: description.graph_bytes]) != description.graph_crc32:
        raise InputError(f"{path}: the graph does not match its checksum, so the file is damaged. Copy it again")
    return content, description


class Output(NamedTuple):
    """What a network makes of one picture: float32 maps, each on a grid of its own over the whole input."""

    encoded: np.ndarray  # Depth, in the description's encoding.
    log_spread: np.ndarray | None = None


class Network:
    """Runs one graph, from RGB (0 to 255) to an `Output`, at the shape last fed. Not for two threads at once."""

    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self.threads = all_cores() if threads is None else threads
        if isinstance(self.threads, str) or self.threads < 1:
            raise InputError(f"threads must be a number of 1 or more, not {self.threads!r}")
        self.interpreter_name, module = find_interpreter()
        self._graph, self._new_interpreter = graph, partial(module.Interpreter, num_threads=self.threads)
        self._interpreter = self._new_interpreter(model_content=graph)
        self._interpreter.allocate_tensors()
        (self._input,) = self._interpreter.get_input_details()
        # The spread, where there is one, is the coarser map.
        self._outputs = sorted(self._interpreter.get_output_details(), key=lambda output: -output["shape"].prod())
        self.input_size: Shape = tuple(self._input["shape"][1:3].tolist())
        self._interpreters = {self.input_size: self._interpreter}
        levels = np.arange(256, dtype=np.float32)
        scale, zero_point = self._input["quantization"]
        if scale:
            levels = np.clip(np.round(levels / scale + zero_point), -128, 127)
        self._input_levels = levels.astype(self._input["dtype"])
        self._is_shifted = np.array_equal(levels, np.arange(-128, 128))  # The usual case, and far quicker than a table.

    @property
    def gives_spread(self) -> bool:
        return len(self._outputs) > 1

    def __call__(self, *pictures: np.ndarray) -> list[Output]:
        outputs = []
        for pixels in pictures:
            self.feed(pixels)
            self.invoke()
            outputs.append(self.output())
        return outputs

    def feed(self, pixels: np.ndarray) -> None:
        """Set the input from uint8 RGB. A new shape takes some tens of milliseconds."""
        if pixels.shape[:2] != self.input_size:
            self._reshape((pixels.shape[0], pixels.shape[1]))
        levels = (pixels ^ np.uint8(128)).view(np.int8) if self._is_shifted else cv2.LUT(pixels, self._input_levels)
        self._interpreter.set_tensor(self._input["index"], levels[None])

    def invoke(self) -> None:
        self._interpreter.invoke()

    def output(self) -> Output:
        """A copy, which the next frame leaves alone."""
        return Output(*map(self._floats, self._outputs))

    def _floats(self, details: dict[str, Any]) -> np.ndarray:
        output = self._interpreter.get_tensor(details["index"])[0, :, :, 0].astype(np.float32)
        scale, zero_point = details["quantization"]
        return (output - np.float32(zero_point)) * np.float32(scale) if scale else output

    def _reshape(self, shape: Shape) -> None:
        if shape not in self._interpreters:
            interpreter = self._new_interpreter(model_content=reshaped(self._graph, shape))
            interpreter.allocate_tensors()
            if len(self._interpreters) == _SHAPES_KEPT:
                del self._interpreters[next(iter(self._interpreters))]
            self._interpreters[shape] = interpreter
        self._interpreter, self.input_size = self._interpreters[shape], shape

    def delegation(self) -> tuple[int, list[str]] | None:
        """How many XNNPACK partitions run, and the ops that run outside them. None if the interpreter will not say."""
        try:
            return self._walk_ops(self._interpreter._get_ops_details())
        except Exception:  # The op list is private, and may change or go in any release.
            return None

    def _walk_ops(self, ops: list[dict[str, Any]]) -> tuple[int, list[str]]:
        # The op list keeps the ops that a partition replaced, and lists partitions last. So walk back from the output,
        # taking the last producer of each tensor.
        producers = {tensor: op for op in ops for tensor in op["outputs"]}
        running: dict[int, str] = {}
        pending = [output["index"] for output in self._outputs]
        while pending:
            op = producers.get(pending.pop())
            if op is not None and op["index"] not in running:
                running[op["index"]] = op["op_name"]
                pending.extend(op["inputs"])
        outside = [name for _, name in sorted(running.items()) if name != "DELEGATE"]
        return len(running) - len(outside), outside
