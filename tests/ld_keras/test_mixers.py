"""Planar guidance and the mixers, against their equations worked out in NumPy."""

import keras
import numpy as np
import pytest
from scipy.special import expit

from ld_keras import models
from ld_keras.models.bts import PlanarGuidance
from ld_keras.models.ensemble import build_ensemble
from ld_keras.models.head import depth_head

SIZE, CHANNELS, KAPPA = (6, 8), 4, 10.0


@pytest.mark.parametrize("cell", [2, 4, 8])
def test_planar_guidance_gives_where_each_ray_meets_the_cells_plane(cell):
    shares = np.random.default_rng(cell).uniform(0.05, 0.8, (2, 3, 5, 3))
    depth = PlanarGuidance(cell)(shares).numpy()[..., 0]
    polar, azimuth = shares[..., 0] * np.pi / 3, shares[..., 1] * 2 * np.pi
    normals = np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], -1)
    for image, row, column in np.ndindex(depth.shape):
        ray = np.array([(column % cell + 0.5) / cell - 0.5, (row % cell + 0.5) / cell - 0.5, 1])
        at = image, row // cell, column // cell
        assert depth[image, row, column] * ray @ normals[at] == pytest.approx(shares[at][2], rel=1e-5)


def test_planar_guidance_reproduces_one_plane_across_its_cells():
    """A plane's inverse depth is linear in the pixel, so each cell's own plane follows from the two slopes."""
    rows, columns = np.mgrid[:24, :32]
    inverse = 2 + 0.03 * columns + 0.05 * rows
    centres = inverse.reshape(3, 8, 4, 8).mean(axis=(1, 3))
    normal = np.stack(np.broadcast_arrays(0.03 * 8, 0.05 * 8, centres), -1)
    length = np.linalg.norm(normal, axis=-1)
    polar, azimuth = np.arccos(centres / length), np.arctan2(normal[..., 1], normal[..., 0])
    shares = np.stack([polar / (np.pi / 3), azimuth / (2 * np.pi), 1 / length], -1)
    np.testing.assert_allclose(PlanarGuidance(8)(shares[None])[0, ..., 0], 1 / inverse, rtol=1e-5)


def test_the_steepest_plane_stays_in_front_of_the_camera():
    depth = PlanarGuidance(8)(np.array([[[[1, 1 / 8, 1]]]], np.float32)).numpy()
    assert (depth > 0).all() and depth.max() <= 50


def member(seed, size=SIZE, channels=CHANNELS):
    keras.utils.set_random_seed(seed)
    rgb = keras.Input((*size, 3))
    return keras.Model(rgb, depth_head(keras.layers.Conv2D(channels, 1)(rgb), "sigmoid", KAPPA), name=f"m{seed}")


def conv(x, layer):
    kernel, bias = layer.get_weights()
    padded = np.pad(x, ((1, 1), (1, 1), (0, 0)))
    return bias + sum(padded[a : a + SIZE[0], b : b + SIZE[1]] @ kernel[a, b] for a in range(3) for b in range(3))


def uniform(maps, layer):
    return sum(maps)


def confidence(maps, layer):
    return sum(expit(conv(f, layer(f"confidence_{index}"))) * f for index, f in enumerate(maps))


def concatenation(maps, layer):
    x = conv(np.dstack(maps), layer("fused"))
    return np.where(x > 0, x, np.expm1(x))


def ranking(maps, layer):
    states = [np.zeros((*SIZE, CHANNELS))]
    for f in maps:
        h = states[-1]
        z, s = (expit(conv(np.dstack([h, f]), layer(name))) for name in ("update", "reset"))
        states.append((1 - z) * h + z * np.tanh(conv(np.dstack([s * h, f]), layer("candidate"))))
    return np.dstack(states[1:])


@pytest.mark.parametrize("fuse", ["features", "depths"])
@pytest.mark.parametrize("equations", [uniform, confidence, concatenation, ranking])
def test_a_mixer_is_its_equations(equations, fuse):
    rng, members = np.random.default_rng(0), [member(seed) for seed in range(3)]
    rgb = rng.normal(size=(1, *SIZE, 3)).astype(np.float32)
    ensemble = build_ensemble(members, SIZE, equations.__name__, fuse, KAPPA)
    for weight in ensemble.trainable_weights:
        weight.assign(rng.normal(0, 0.2, weight.shape))
    maps = [(each.layers[1](rgb) if fuse == "features" else each(rgb) / KAPPA).numpy()[0] for each in members]
    expected = KAPPA * expit(conv(equations(maps, ensemble.get_layer), ensemble.get_layer("encoded")))
    np.testing.assert_allclose(ensemble(rgb)[0], expected, rtol=1e-4)


def test_the_control_is_the_mean_of_the_metres_and_has_nothing_to_learn():
    members, rgb = [member(0), member(1)], np.random.default_rng(0).normal(size=(1, *SIZE, 3)).astype(np.float32)
    ensemble = build_ensemble(members, SIZE, "average", "features", KAPPA)
    np.testing.assert_allclose(ensemble(rgb), (members[0](rgb) + members[1](rgb)) / 2, rtol=1e-5)
    assert not ensemble.trainable_weights


def test_members_of_other_sizes_and_widths_are_fused_at_the_finest():
    ensemble = build_ensemble([member(0, (3, 4), 2), member(1)], (12, 16), "uniform", "features", KAPPA)
    assert ensemble.get_layer("fused").output.shape == (None, *SIZE, CHANNELS)


def test_a_32_wide_ranking_mixer_costs_17_gmac_a_member_at_480x640():
    members = [member(seed, (480, 640), 32) for seed in range(3)]
    two, three = (build_ensemble(members[:count], (480, 640), "ranking", "features", KAPPA) for count in (2, 3))
    assert models.gmac(three) - models.gmac(two) == pytest.approx(17, abs=0.3)
