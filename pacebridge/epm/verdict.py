"""Which trend a set of ages supports: none, a straight one, or a curve."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import opt
from pacebridge.core.notes import note
from pacebridge.epm.curvature import Bootstrap, f_test
from pacebridge.epm.folds import People
from pacebridge.epm.significance import LEVEL, Finding, correlation_test
from pacebridge.epm.trends import best_trend, fit_trends, simplest

_WEAK_R_SQUARED = 0.25


class Verdict(NamedTuple):
    values: Floats
    """What the trends were fitted to."""
    trends: pd.DataFrame
    signal: Finding
    quadratic: Finding
    bootstrap: Bootstrap | None
    """None where there is no trend to test."""
    by_aic: str | None
    """The trend that the published rule names."""


def judge(
    samples: pd.DataFrame,
    values: Floats,
    seed: int,
    signal: Finding | None = None,
    *,
    rescale: bool = False,
) -> Verdict:
    """`signal` is needed where the values come from sites that were selected on age.

    Held-out ages shrink towards the mean. If they follow age, `rescale` gives their regression on
    it slope 1 and intercept 0 again.
    """
    ages, people = samples["age"].to_numpy(), People.of(samples, seed)
    own = correlation_test(ages[people.one_each], values[people.one_each])
    # Sites can follow age while the pacemaker on them follows something else.
    follows = own.p_value <= LEVEL
    if signal is not None:
        follows = signal.p_value <= LEVEL and own.statistic > 0 and own.p_value / 2 <= LEVEL
    if follows and rescale:
        slope, intercept = np.polyfit(ages, values, 1)
        values = (values - intercept) / slope
    trends = fit_trends(ages, values)
    by_aic = best_trend(trends)
    if not follows:
        untested = Finding.untested("quadratic", len(ages))
        return Verdict(values, trends.assign(best=False), signal or own, untested, None, by_aic)
    bootstrap = Bootstrap.of(ages, values, people, seed)
    quadratic = bootstrap.quadratic_test(f_test(trends, len(ages)))
    straight = trends["trend"] == "linear"
    bends = quadratic.p_value <= LEVEL
    trends["best"] = trends.index == simplest(trends[~straight if bends else straight])
    return Verdict(values, trends, signal or own, quadratic, bootstrap, by_aic)


def note_verdict(verdict: Verdict, prefix: str = "") -> None:
    best = best_trend(verdict.trends)
    if best is None:
        cause = "Its sites may share only noise, or sex, batch or cell mix."
        if verdict.signal.p_value <= LEVEL:
            cause = (
                f"Some sites seem to, but other patterns drown them. Fewer {opt('sites')} may help."
            )
        note.caution(
            f"{prefix}No trend: these samples give no evidence that the pacemaker follows age, so "
            f"the unit of its ages means nothing. {cause}"
        )
    elif best == "linear" != verdict.by_aic:
        note.info(
            f"{prefix}No curve is significantly better than the straight line. AIC alone, as "
            f"published, would name the {str(verdict.by_aic).replace('_', ' ')} trend."
        )


def note_trends(trends: pd.DataFrame, ages: Floats, prefix: str = "") -> None:
    """What to know before reading the trends of a pacemaker's ages."""
    if best_trend(trends) is None:
        return
    if ages.min() <= 0:
        note.info(
            "The logarithmic trend needs ages above zero; the shifted logarithmic one does not."
        )
    if trends["r_squared"].max() < _WEAK_R_SQUARED:
        note.caution(
            f"{prefix}The pattern that these sites share follows age only weakly. It may be sex, "
            "batch or cell mix rather than ageing."
        )
