"""Figures of the `multinomial` stage."""

from pacebridge.figures.forest import forest
from pacebridge.figures.style import Drawing

_CAPTION = (
    "Relative risk ratios from multinomial models, with 95% confidence intervals. "
    "Events are the rows in the category."
)
FIGURES = {"forest": Drawing(lambda result: forest(result, "Relative risk ratio"), _CAPTION)}
