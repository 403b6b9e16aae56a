"""R's model functions, with R's formulas, names and numbers. Names load when first used."""

from importlib import import_module

from pacebridge.core.listing import Listing

STAGES = (Listing("fit", "fit", "A model, from its R call: lm, glm, coxph, lmer and others."),)
EXPORTS = {"Fit": "pacebridge.models.fitted"}
FITTERS = {
    "lm": "linear",
    "rlm": "resistant",
    "glm": "generalised",
    "multinom": "multinomial",
    "plm": "panel",
    "coxph": "cox",
    "survfit": "survival_curves",
    "svyglm": "survey",
    "svycoxph": "survey",
    "lmer": "lmer",
    "lme": "lme",
    "rpt": "rpt",
}
"""Each of R's functions, and its module in `fitters/`."""
ON_MATRICES = ("glmnet", "cv_glmnet")
"""These take no formula, so they are functions of Python alone."""
__all__ = [*FITTERS, *ON_MATRICES]


def __getattr__(name: str) -> object:
    if name in ON_MATRICES:
        return getattr(import_module("pacebridge.models.elastic_net"), name)
    if name not in FITTERS:
        raise AttributeError(f"module 'pacebridge.models' has no attribute {name!r}")
    globals()[name] = import_module("pacebridge.model_api").model_function(name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
