"""Figures of the `multinomial` stage."""

from pacebridge.validation.regression_effects import forest_of, ratios

_RATIOS = ratios("Relative risk ratio", "Events are the rows in the category.")
_CAPTION = "Relative risk ratios from multinomial models, with 95% confidence intervals."

EFFECTS = {"forest": _RATIOS}
FIGURES = {"forest": forest_of(_RATIOS, _CAPTION)}
