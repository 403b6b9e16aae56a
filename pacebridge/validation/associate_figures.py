"""Figures of the `associate` stage."""

from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.validation.regression_effects import forest_of, model_notes


def differences(result: Result) -> Effects:
    table, age = result["estimates"], result.options["age"]
    residual = [f"SDs are those of the scores' residuals on {age}."] if age else []
    in_several = table.groupby("term")["exposure"].transform("nunique") > 1
    heading = table["term"].mask(in_several, table["term"] + ", in " + table["exposure"])
    return Effects.of(
        result,
        table,
        heading,
        [table[f"{name}_per_sd"] for name in ("estimate", "conf_low", "conf_high")],
        "Difference",
        "in SDs of the score",
        notes=[*model_notes(result, [age]), *residual],
    )


EFFECTS = {"forest": differences}
FIGURES = {
    "forest": forest_of(
        differences,
        "The difference in each score, for a level of the exposure or one unit more of it, with "
        "95% confidence intervals.",
    )
}
