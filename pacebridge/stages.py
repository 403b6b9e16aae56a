"""The index of stages. A stage's module is imported only when the stage is used."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from pacebridge import clocks, epm, models, pace, training, validation
from pacebridge.core.errors import InputError

if TYPE_CHECKING:
    from pacebridge.core.result import Result
    from pacebridge.core.stage import AnyStage

_PACKAGES = {
    "Score methylation data": clocks,
    "Epigenetic Pacemaker": epm,
    "Pace of Aging": pace,
    "Train a clock": training,
    "Validate a biomarker": validation,
    "R's models, by formula": models,
}
TOPICS = {topic: package.STAGES for topic, package in _PACKAGES.items()}
LISTINGS = {listing.command: listing for listings in TOPICS.values() for listing in listings}
EXPORTS = {name: module for one in _PACKAGES.values() for name, module in one.EXPORTS.items()}
"""The science packages' other public names, each with its module."""


def module_of(command: str) -> str:
    if command not in LISTINGS:
        raise InputError(f"There is no stage {command!r}. The stages are {', '.join(LISTINGS)}.")
    package = next(one for one in _PACKAGES.values() if LISTINGS[command] in one.STAGES)
    return f"{package.__name__}.{command.replace('-', '_')}"


def find_stage(command: str) -> AnyStage:
    stage: AnyStage = import_module(module_of(command)).STAGE
    return stage


def as_declared(result: Result) -> Result:
    """A loaded result, with the methods that its stage gives it."""
    if result.stage in models.ON_MATRICES:
        from pacebridge.models.elastic_net import Glmnet

        return Glmnet.of(result)
    return find_stage(result.stage).result.of(result) if result.stage in LISTINGS else result
