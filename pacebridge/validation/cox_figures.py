"""Figures of the `cox` stage."""

from scipy.special import ndtri

from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.validation.regression_effects import forest_of, model_notes, ratios
from pacebridge.validation.survival_panels import survival

hazard_ratios = ratios("Hazard ratio")


def added_concordance(result: Result) -> Effects | None:
    models = result["models"]
    if "added_concordance" not in models or models["added_concordance"].isna().all():
        return None
    added, margin = (
        models["added_concordance"],
        ndtri(0.975) * models["added_concordance_std_error"],
    )
    return Effects.of(
        result,
        models.assign(p_value=models["added_concordance_p_value"]),
        models["outcome"],
        [added, added - margin, added + margin],
        "Added concordance",
        "over the covariates alone",
        notes=[
            *model_notes(result, [result.options["age"]]),
            "Concordance is Harrell's C, in the people that the model was fitted to.",
        ],
    )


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
