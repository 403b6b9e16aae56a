"""What `score` says of each score, in the order in which the rules are tried."""

from enum import IntEnum

import pandas as pd


class Status(IntEnum):
    OK = 0
    FEW_SCORING_IN_DATA = 1
    FEW_BACKGROUND_IN_DATA = 2
    FEW_BACKGROUND = 3
    FEW_SCORING = 4
    NO_FILL = 5
    NO_COVARIATES = 6
    NOT_CALIBRATED = 7
    # From here on, the score is kept.
    UNLIKE_METHYLATION = 8
    PART_OF_ARRAY = 9
    HEAVILY_FILLED = 10
    # From here on, it is also handed on for analysis.
    IMPLAUSIBLE = 11


WORDS = pd.Index(
    [
        "ok",
        "too few scoring probes in the data",
        "too few background probes in the data",
        "too few background probes observed",
        "too few scoring probes observed",
        "no fill value for a missing probe",
        "needs age and sex from a sample sheet",
        "cannot be calibrated",
        "unlike methylation data",
        "standardised over too few probes",
        "much of the weight was filled",
        "outside the plausible range",
    ],
    dtype="str",
)
