"""TEDepth's Algorithm 1: members on 7/8 of the recordings, then the mixer on the rest."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras

from ld_keras import models
from ld_keras.data.sample import Dataset
from ld_keras.data.splitting import MAX_VAL_FRAMES, spread, two_levels
from ld_keras.ensemble.members import Member, members_of, pinned_members, pinned_order
from ld_keras.ensemble.scores import loaded, scores_on
from ld_keras.models.ensemble import build_ensemble
from ld_keras.recipes.schema import Recipe
from ld_keras.run.folder import Run, choose_run
from ld_keras.training.devices import Devices
from ld_keras.training.networks import InitialNetwork, builder
from ld_keras.training.task import Task, single_model_task, supervised_task
from ld_keras.training.train import train

logger = logging.getLogger(__name__)


def ensemble_task(
    recipe: Recipe, dataset: Dataset, run: Run, devices: Devices, shared_cache: Path | None = None
) -> Task:
    """The mixer's task. The members that are not finished are trained first."""
    _check_weights(members_of(recipe, dataset))
    with devices.chief_first():
        members = pinned_members(recipe, dataset, run)
    train_members(members, dataset, devices, shared_cache)
    with devices.chief_first():
        members = pinned_order(ranked(members, dataset, shared_cache)[::-1], run)
        listing = [
            {
                "model": member.recipe.model,
                "run": member.run.folder.name,
                "mixer_share": scores_on(member.run, mixer_share(dataset), shared_cache),
                "validation": scores_on(member.run, dataset, shared_cache),
            }
            for member in members
        ]
    logger.info(
        "The %s mixer, over the finished members %s, in %s",
        recipe.mixer,
        ", ".join(each.run.folder.name for each in members),
        run.folder,
    )
    for_members, for_mixer = two_levels(dataset)
    task = supervised_task(recipe, for_mixer, partial(_joined, members, recipe), surveyed=for_members)
    return replace(task, reported={"mixer": recipe.mixer, "members": listing}, shared_cache=shared_cache)


def train_members(
    members: Sequence[Member], dataset: Dataset, devices: Devices, shared_cache: Path | None = None
) -> None:
    _check_weights(members)
    for member in members:
        if not member.run.finished:
            logger.info("Training member %s in %s", member.recipe.model, member.run.folder)
            choose_run(member.recipe, member.run.folder)
            train(replace(single_model_task(member.recipe, dataset), shared_cache=shared_cache), member.run, devices)


def _check_weights(members: Sequence[Member]) -> None:
    """The last member's lack of pretrained weights must not wait for the others to be trained."""
    for own in (member.recipe for member in members if not member.run.finished and not member.recipe.init_from):
        models.architecture(own.model, own.encoder_file or own.pretrained, own.width)


def ranked(members: Sequence[Member], dataset: Dataset, cache: Path | None = None) -> list[Member]:
    """Best first, by RMSE on the mixer's share: no member has trained on it, and it is not validation."""
    share = mixer_share(dataset)
    return sorted(members, key=lambda member: scores_on(member.run, share, cache)["rmse"])


def mixer_share(dataset: Dataset) -> Dataset:
    """The mixer's training frames, as frames to score."""
    return replace(dataset, train=[], val=spread(two_levels(dataset)[1].train, MAX_VAL_FRAMES), missing_val=())


def _joined(members: Sequence[Member], recipe: Recipe, typical_depth_m: float) -> InitialNetwork:
    def joined(networks: Sequence[keras.Model], size: tuple[int, int]) -> keras.Model:
        return build_ensemble(networks, size, recipe.mixer, recipe.fuse, recipe.max_depth_m)

    def at_training_size(size: tuple[int, int]) -> keras.Model:
        return joined([builder(member.recipe)(member.recipe.training_size) for member in members], size)

    networks, descriptions = zip(*(loaded(member.run) for member in members), strict=True)
    keras.utils.set_random_seed(recipe.seed)  # Loading draws random numbers, and a member may have been loaded before.
    model = joined(networks, recipe.input_size)
    if recipe.mixer != "average":
        models.start_at_depth(model, typical_depth_m)
    # All members saw the same frames through views of the same shape, so any one speaks for them.
    reference = descriptions[0].reference.resized(*recipe.input_size[::-1])
    return InitialNetwork(model, at_training_size, replace(descriptions[0], reference=reference))
