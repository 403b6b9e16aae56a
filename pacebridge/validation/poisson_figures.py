"""Figures of the `poisson` stage."""

from pacebridge.figures.forest import forest
from pacebridge.figures.style import Drawing

_CAPTION = (
    "Rate ratios from Poisson models, with 95% confidence intervals. "
    "Events are the rows whose count is above zero."
)
FIGURES = {"forest": Drawing(lambda result: forest(result, "Rate ratio"), _CAPTION)}
