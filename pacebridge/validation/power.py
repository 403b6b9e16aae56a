"""The `power` stage: a trial's size, power or least detectable effect."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import pandas as pd
from scipy.special import chdtri

from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.numerics.two_arm_power import TwoArms
from pacebridge.validation.power_input import PowerInput, PowerOptions, read
from pacebridge.validation.power_spread import Spread, spread_of

_LEAST_EFFECT = 1e-4  # in residual SDs; it takes billions of people
_FEW = 10


def native(data: PowerInput, options: PowerOptions) -> Output:
    spreads = {name: spread_of(data.table, name, options) for name in options.scores or ["score"]}
    designs = pd.DataFrame(
        {"score": name, **design}
        for name, spread in spreads.items()
        for design in _designs(spread, options)
    )
    scores = pd.DataFrame(spreads.values())
    scores.insert(0, "score", list(spreads))
    if data.table is not None:
        df = scores["pilot_df"].min()
        low, high = df / chdtri(df, [0.025, 0.975])
        note.caution(
            f"The pilot leaves {counted(df, 'degree(s)')} of freedom, so a trial may need from "
            f"{low:.2f} to {high:.2f} times as many people as it suggests (95% interval)."
        )
    if designs[["control", "treated"]].to_numpy().min() * (1 - options.dropout) < _FEW:
        note.caution(f"With fewer than {_FEW} people analysed in an arm, the power is approximate.")
    return Output({"designs": designs, "scores": scores})


def planned_trial(residual_sd: float, covariates: int, settings: Mapping[str, Any]) -> TwoArms:
    chosen = (settings[name] for name in ("allocation", "dropout", "alpha"))
    return TwoArms(residual_sd, covariates, *chosen)


def _designs(spread: Spread, options: PowerOptions) -> Iterator[dict[str, float]]:
    trial = planned_trial(spread.residual_sd, spread.covariates, options.settings())
    effects = options.effect or [one / spread.baseline_sd for one in options.difference]
    sizes = [trial.split(people) for people in options.people]
    if few := [sum(arms) for arms in sizes if not trial.can_analyse(arms)]:
        raise InputError(
            f"A trial of {counted(few[0], 'person/people')} leaves too few to analyse. Raise "
            f"{opt('people')}.",
            option="people",
        )
    if not sizes:
        if min(map(abs, effects)) < _LEAST_EFFECT * spread.residual_sd:
            raise InputError("So small an effect would take billions of people. Check its unit.")
        found = [(e, trial.fewest_people(e, p)) for e, p in product(effects, options.powers)]
    elif not effects:
        found = [(trial.least_effect(p, arms), arms) for arms, p in product(sizes, options.powers)]
    else:
        found = list(product(effects, sizes))
    for effect, arms in found:
        error, df = trial.error_and_df(arms)
        yield {
            "people": sum(arms),
            "control": arms[0],
            "treated": arms[1],
            "effect": effect,
            "difference": effect * spread.baseline_sd,
            "power": trial.power(effect, arms),
            "std_error": error,
            "df": df,
        }


_SEARCH = "Where lme4's optimiser stops, for a pilot of replicates; else R's noncentral F."

STAGE = Stage(
    name="power",
    options=PowerOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=lambda options: ("lme4",) if options.scores and not options.visit else (),
    tolerances=(
        Tolerance("*.power|*.reliability|*.correlation", 1e-6, "absolute", _SEARCH),
        Tolerance("*.effect|*.difference|*.std_error|*.residual_sd", 1e-5, "relative", _SEARCH),
        Tolerance("*.df|*.baseline_sd", 1e-12, "relative", "Rounding."),
    ),
    individuals=(),
    citations=(),
    tables={
        "designs": "Each design's `people`, `effect` and `power`.",
        "scores": "Each score's SD, reliability and correlation, as assumed or estimated.",
    },
    example="""
    >>> result = pacebridge.power(reliability=0.9, stability=0.85, effect=[0.25, 0.35])
    >>> result.table[["effect", "people", "power"]].round(2)
       effect  people  power
    0    0.25     212    0.8
    1    0.35     110    0.8
    """,
)
