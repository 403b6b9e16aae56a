"""Figures of the `associate` stage."""

from dataclasses import replace

import pandas as pd

from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.validation.regression_effects import (
    condition_notes,
    forest_of,
    model_notes,
    scale_notes,
)


def reported(result: Result) -> pd.DataFrame:
    """The estimates that can be read singly, and a joint test for an exposure that has others."""
    table = result["estimates"]
    keys = list(table.filter(["score", "exposure", "group"]))
    sizes = table.groupby(keys, dropna=False)["is_basis"].agg(["size", "any"]).reset_index()
    joint = result["models"].merge(sizes[sizes["size"].gt(1) | sizes["any"]])
    joint = joint.assign(term=joint["exposure"], p_value=joint["joint_p_value"])
    joint = joint.rename(columns={"joint_interaction_p_value": "interaction_p_value"})
    joint = joint.filter([*keys, "term", "n", "p_value", "interaction_p_value"])
    single = table[~table["is_basis"]].assign(is_joint=False)
    rows = pd.concat([single, joint.assign(is_joint=True, condition="")], ignore_index=True)
    order = {one: place for place, one in enumerate(table["exposure"].unique())}
    return rows.sort_values("exposure", key=lambda names: names.map(order), kind="stable")


def _effects(result: Result, suffix: str, per: str, notes: list[str]) -> Effects:
    table = reported(result)
    joint, exposure = table["is_joint"], table["exposure"]
    heading = table["term"] + table["condition"].map(lambda one: one and f", {one}")
    heading = heading.mask(joint, heading + ", joint test")
    in_several = exposure.groupby(heading).transform("nunique") > 1
    # Terms of one model, as opposed to levels of one factor, are adjusted for each other.
    together = [one for one in exposure.unique() if "+" in one or "*" in one]
    covariates = filter(None, [result.options["age"], *result.options["adjust"]])
    overlap = any(name in one for name in covariates for one in exposure.unique())
    sentences = {
        "An exposure is not adjusted for a covariate that is part of it.": overlap,
        **{
            f"The terms of {one} are in one model, adjusted for each other.": True
            for one in together
        },
        "A joint test is of all the exposure's coefficients.": joint.any(),
        "A spline or polynomial has only a joint test, which is not drawn; its coefficients "
        "count towards q.": result["estimates"]["is_basis"].any(),
    }
    return Effects.of(
        result,
        table,
        heading.mask(in_several, heading + ", in " + exposure),
        [table[name + suffix] for name in ("estimate", "conf_low", "conf_high")],
        "Difference",
        per,
        notes=[
            *model_notes(result, [result.options["age"]]),
            *(sentence for sentence, applies in sentences.items() if applies),
            *condition_notes(result),
            *notes,
        ],
    )


def differences(result: Result) -> Effects:
    age = result.options["age"]
    residual = [f"SDs are those of the scores' residuals on {age}."] if age else []
    notes = [*residual, *scale_notes(result)]
    return replace(_effects(result, "_per_sd", "in SDs of the score", notes), decimals=2)


def in_own_units(result: Result) -> Effects | None:
    if result["estimates"]["is_basis"].all():
        return None
    return _effects(result, "", "in the score's own units", [])


EFFECTS = {"forest": differences, "units": in_own_units}
FIGURES = {
    "forest": forest_of(
        differences,
        "The difference in each score, for a level of the exposure or one unit more of it, with "
        "95% confidence intervals.",
    )
}
