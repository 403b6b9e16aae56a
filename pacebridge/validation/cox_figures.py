"""Figures of the `cox` stage."""

from dataclasses import replace

import pandas as pd

from pacebridge.core.labels import level_label
from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.figures.print_table import PrintTable, Row, capitalised, fixed, probability
from pacebridge.validation.regression_effects import (
    forest_of,
    model_notes,
    outcome_name,
    outcomes,
    ratios,
)
from pacebridge.validation.survival_panels import survival

_INTERVAL = ["estimate", "conf_low", "conf_high"]

hazard_ratios = ratios("Hazard ratio")


def added_concordance(result: Result) -> Effects | None:
    models = result["models"]
    if "added_concordance" not in models or models["added_concordance"].isna().all():
        return None
    effects = Effects.of(
        result,
        models.assign(p_value=models["added_concordance_p_value"]),
        outcomes(result, models),
        [models[f"added_concordance{end}"] for end in ("", "_low", "_high")],
        "Added concordance",
        "over the covariates alone",
        notes=[
            *model_notes(result, [result.options["age"]]),
            "Concordance is Harrell's C, in the people that the model was fitted to.",
        ],
    )
    return replace(effects, decimals=3)


def comparisons(result: Result) -> PrintTable | None:
    """Each score against the one that ranks risks best. The result has every pair."""
    pairs = result.tables.get("comparisons")
    if pairs is None or pairs["estimate"].isna().all():
        return None
    by, rows = result.options["by"], []
    keys = ["outcome", "group"] if by else ["outcome"]
    for key, own in pairs.dropna(subset="estimate").groupby(keys, sort=False):
        turned = {
            "score": "other",
            "other": "score",
            "conf_low": "conf_high",
            "conf_high": "conf_low",
        }
        mirror = own.rename(columns=turned)
        mirror[_INTERVAL] *= -1
        both = pd.concat([own, mirror])
        best = both.groupby("score", sort=False)["estimate"].min().idxmax()
        heading = ", ".join(
            [outcome_name(result, key[0]), *(level_label(one, result, by) for one in key[1:])]
        )
        rows.append(Row([capitalised(f"{heading} (n = {own['n'].iloc[0]:,})")]))
        rows.append(Row([capitalised(str(best)), "Highest", "", ""], True))
        behind = both[both["other"] == best].sort_values("estimate", ascending=False)
        for score, p, q, *numbers in behind[["score", "p_value", "q_value", *_INTERVAL]].to_numpy():
            middle, low, high = (fixed(number, 4) for number in numbers)
            text = f"{middle} ({low} to {high})" if low else middle
            rows.append(Row([capitalised(score), text, probability(p), probability(q)], True))
    notes = [
        "CI, confidence interval.",
        *model_notes(result, [result.options["age"]]),
        "Tests are paired, on the same people. P does not allow for the choice of the highest;",
        "q is the false-discovery rate across all pairs of scores.",
    ]
    header = ["Score", "Difference in concordance (95%\xa0CI)", "P", "q"]
    return PrintTable("Each score's concordance against the highest", header, rows, notes)


TABLES = {"comparisons": comparisons}
EFFECTS = {"forest": hazard_ratios, "concordance": added_concordance}
FIGURES = {
    "forest": forest_of(
        hazard_ratios, "Hazard ratios from Cox models, with 95% confidence intervals."
    ),
    "concordance": forest_of(
        added_concordance,
        "The concordance that each score adds to the covariates, with 95% confidence intervals.",
    ),
    "survival": survival,
}
