"""The functions of the R packages DunedinPACE and FraminghamPACE, under their R names.

Each wraps `pacebridge.score`, as published, or `load_clock`. Beyond R's arguments, `model` names a
model file, for a clock that has not been added, and other keywords go to `score`. Where R would
return only NAs, these raise an InputError that says why.
"""

from typing import Any

import pandas as pd

from pacebridge.clocks.catalogue import load_clock
from pacebridge.clocks.clock import Clock
from pacebridge.clocks.score import STAGE, ScoreOptions
from pacebridge.clocks.trained import by_published_rules
from pacebridge.core.errors import InputError
from pacebridge.core.result import Result
from pacebridge.engines import run_stage

__all__ = ["PACEProjector", "getFraminghamPACE", "getFraminghamPACEProbes", "getRequiredProbes"]

_DUNEDIN = "DunedinPACE"
_MODEL_TYPES = {"ElasticNet": "framinghampace", "Ridge": "framinghampace-ridge"}


def PACEProjector(
    betas: object,
    proportionOfProbesRequired: float | None = None,
    *,
    model: object = "dunedinpace",
    **options: Any,
) -> dict[str, "pd.Series[float]"]:
    """DunedinPACE's scores. The threshold is 0.8 by default, or 0.7 for EPICv2.

    Returns
    -------
    dict
        `{"DunedinPACE": scores}`, where the scores are a Series by sample.

    Examples
    --------
    Here `model` names another clock. Leave it out once you have added `dunedinpace`.

    >>> import pacebridge
    >>> from pacebridge.r_style import PACEProjector
    >>> cohort = pacebridge.simulate_methylation(100, probes=200)  # simulated
    >>> clock = pacebridge.train_clock(cohort.betas, cohort.samples, outcome="pace", bags=2)
    >>> len(PACEProjector(cohort.betas, model=clock)["DunedinPACE"])
    100
    """
    result = _score(betas, load_clock(model), min_coverage=proportionOfProbesRequired, **options)
    return {_DUNEDIN: _by_sample(result, "score").rename(_DUNEDIN)}


def getRequiredProbes(
    backgroundList: bool = False, *, model: object = "dunedinpace"
) -> dict[str, list[str]]:
    """DunedinPACE's scoring probes, or its whole background.

    Returns
    -------
    dict
        `{"DunedinPACE": probes}`, where the probes are a list.

    Examples
    --------
    Here `model` names another clock. Leave it out once you have added `dunedinpace`.

    >>> import pacebridge
    >>> from pacebridge.r_style import getRequiredProbes
    >>> len(getRequiredProbes(model="hannum")["DunedinPACE"])
    71
    """
    return {_DUNEDIN: _probes(load_clock(model), backgroundList)}


def getFraminghamPACE(
    betas: object,
    model_type: str = "ElasticNet",
    *,
    sample_coverage_min: float = 0.75,
    return_coverage: bool = False,
    return_normalized_betas: bool = False,
    model: object = None,
    **options: Any,
) -> pd.DataFrame | dict[str, Any]:
    """FraminghamPACE's scores, by its elastic net or its ridge.

    Returns
    -------
    DataFrame or dict
        Scores by sample, in one column that is named after `model_type`. With either `return_`
        argument, a dict of `pace_score`, `normalized_betas` (of the scored samples, or None) and
        `coverage`, which holds `sample`, in per cent, and `threshold`.

    Examples
    --------
    Here `model` names another clock. Leave it out once you have added `framinghampace`.

    >>> import pacebridge
    >>> from pacebridge.r_style import getFraminghamPACE
    >>> cohort = pacebridge.simulate_methylation(100, probes=200)  # simulated
    >>> clock = pacebridge.train_clock(cohort.betas, cohort.samples, outcome="pace", bags=2)
    >>> getFraminghamPACE(cohort.betas, model=clock).head(2).round(2)
              ElasticNet
    sample
    sim00001        1.06
    sim00002        0.92
    """
    clock = _framingham(model_type, model)
    options |= {"min_coverage": sample_coverage_min, "normalised": return_normalized_betas}
    result = _score(betas, clock, **options)
    scores = _by_sample(result, "score").to_frame(model_type)
    if not (return_coverage or return_normalized_betas):
        return scores
    normalised = None
    if return_normalized_betas:
        normalised = result["normalised"].set_index("probe")[scores.dropna().index]
    coverage = {"sample": 100 * _by_sample(result, "coverage"), "threshold": sample_coverage_min}
    return {"pace_score": scores, "normalized_betas": normalised, "coverage": coverage}


def getFraminghamPACEProbes(
    backgroundList: bool = False, model_type: str = "ElasticNet", *, model: object = None
) -> list[str]:
    """FraminghamPACE's scoring probes, or its whole background.

    Returns
    -------
    list of str
        The probes' IDs.

    Examples
    --------
    Here `model` names another clock. Leave it out once you have added `framinghampace`.

    >>> import pacebridge
    >>> from pacebridge.r_style import getFraminghamPACEProbes
    >>> len(getFraminghamPACEProbes(model="hannum"))
    71
    """
    return _probes(_framingham(model_type, model), backgroundList)


def _framingham(model_type: str, model: object) -> Clock:
    if model_type not in _MODEL_TYPES:
        raise InputError(f"model_type is 'ElasticNet' or 'Ridge', not {model_type!r}.")
    return load_clock(_MODEL_TYPES[model_type] if model is None else model)


def _score(betas: object, clock: Clock, **options: Any) -> Result:
    engine = options.pop("engine", "native")
    given = {"betas": betas, "clock": clock, "as_published": True} | options
    return run_stage(STAGE, ScoreOptions.parse(given), engine)


def _by_sample(result: Result, column: str) -> "pd.Series[float]":
    return result.table.set_index("sample")[column]


def _probes(clock: Clock, background: bool) -> list[str]:
    clock = by_published_rules(clock)
    return (clock.probes if background else clock.weights.index).tolist()
