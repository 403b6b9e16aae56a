"""The clock that the benchmarks score with, and a PACEBRIDGE_HOME to which it has been added."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pacebridge
from pacebridge.clocks.blood_medians import blood_medians

NAME = "timed"
"""What `--clock` calls it inside `home_with`."""


def choose_clock():
    """DunedinPACE, if it is added or among the reference data, and how to describe the choice."""
    reference = Path(os.environ.get("PACEBRIDGE_REFERENCE_DATA", ""), "dunedinpace", "sysdata.rda")
    for source in ("dunedinpace", reference):
        try:
            return pacebridge.load_clock(source), "DunedinPACE"
        except pacebridge.InputError:
            continue
    means = blood_medians().sample(20_000, random_state=0)
    weights = pd.Series(np.random.default_rng(0).normal(0, 0.1, 173), means.index[:173])
    clock = pacebridge.Clock(
        "simulated", weights, 1.0, rules="dunedinpace", fill=means[:173], background=means
    )
    return clock, "a simulated clock of DunedinPACE's shape"


@contextmanager
def home_with(clock):
    """Yields a temporary folder, and the environment in which commands find the clock there."""
    with TemporaryDirectory() as name:
        file, environment = Path(name, f"{NAME}.rda"), os.environ | {"PACEBRIDGE_HOME": name}
        pacebridge.export_clock(clock, file)
        adding = [sys.executable, "-m", "pacebridge", "clocks", "add", NAME, "--from", file]
        subprocess.run(adding, env=environment, check=True, capture_output=True)
        yield Path(name), environment
