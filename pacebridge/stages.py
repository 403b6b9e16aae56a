"""The index of stages. A stage's module is imported only when the stage is used."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from pacebridge import clocks, epm, pace, training, validation
from pacebridge.core.errors import InputError

if TYPE_CHECKING:
    from pacebridge.core.stage import AnyStage

TOPICS = {
    "Score methylation data": clocks.STAGES,
    "Epigenetic Pacemaker": epm.STAGES,
    "Pace of Aging": pace.STAGES,
    "Train a clock": training.STAGES,
    "Validate a biomarker": validation.STAGES,
}
LISTINGS = {listing.command: listing for listings in TOPICS.values() for listing in listings}
EXPORTS = clocks.EXPORTS | epm.EXPORTS | pace.EXPORTS | training.EXPORTS | validation.EXPORTS
"""The science packages' other public names, each with its module."""


def find_stage(command: str) -> AnyStage:
    if command not in LISTINGS:
        raise InputError(f"There is no stage {command!r}. The stages are {', '.join(LISTINGS)}.")
    stage: AnyStage = import_module(LISTINGS[command].module).STAGE
    return stage
