"""Figures of the `poisson` stage."""

from pacebridge.validation.regression_effects import forest_of, ratios

_RATIOS = ratios("Rate ratio", "Events are the rows whose count is above zero.")

EFFECTS = {"forest": _RATIOS}
FIGURES = {
    "forest": forest_of(_RATIOS, "Rate ratios from Poisson models, with 95% confidence intervals.")
}
