"""Where a library has no public way, we use a private one. These say which broke, when a new release does."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from ld_keras import models
from pi_runtime import DepthEstimator
from pi_runtime.bench.__main__ import main as bench
from pi_runtime.report import main as report


def test_keras_history_names_the_layer_and_the_output_that_made_a_tensor():
    layer = keras.layers.ReLU()
    operation, _, index = layer(keras.Input((2,)))._keras_history
    assert (operation, index) == (layer, 0)


def test_keras_nodes_count_each_call_of_a_shared_layer():
    rgb, layer = keras.Input((10, 10, 3)), keras.layers.Conv2D(3, 1)
    assert models.gmac(keras.Model(rgb, layer(layer(rgb)))) == pytest.approx(2 * 100 * 9 / 1e9)


def test_tensorflow_freezes_a_functions_variables():
    variable = tf.Variable(2.0)
    frozen = convert_variables_to_constants_v2(tf.function(lambda x: x * variable).get_concrete_function(np.float32(3)))
    assert not frozen.variables and frozen(tf.constant(3.0))[0] == 6


def test_litert_lists_its_ops(tiny_model):
    assert DepthEstimator(tiny_model).network.delegation() == (1, [])


def test_without_the_op_list_a_benchmark_keeps_its_report(tiny_model, monkeypatch, capsys):
    monkeypatch.delattr(Interpreter, "_get_ops_details")
    bench([str(tiny_model), "--seconds", "0.1", "--meter", "none", "--json", "a.json"])
    report(["a.json"])
    assert (
        json.loads(Path("a.json").read_text())["frames"] and capsys.readouterr().out.count("partitions: unknown") == 2
    )
