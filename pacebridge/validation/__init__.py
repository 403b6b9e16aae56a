"""Validating a biomarker."""

from pacebridge.core.listing import Listing

STAGES = (
    Listing(
        "reliability",
        "reliability",
        "pacebridge.validation.reliability",
        "Agreement between replicate samples: the ICC.",
    ),
    Listing(
        "age-trend",
        "age_trend",
        "pacebridge.validation.age_trend",
        "The slope of each score on age, between people.",
    ),
    Listing(
        "within",
        "within_change",
        "pacebridge.validation.within",
        "Change in each score over time, within people.",
    ),
    Listing("cox", "cox", "pacebridge.validation.cox", "Hazard ratios for the time to an event."),
    Listing(
        "hazards",
        "hazard_curves",
        "pacebridge.validation.hazards",
        "Hazard curves at chosen values of each score.",
    ),
    Listing("poisson", "poisson", "pacebridge.validation.poisson", "Rate ratios for a count."),
    Listing(
        "multinomial",
        "multinomial",
        "pacebridge.validation.multinomial",
        "Relative risk ratios for an outcome with several categories.",
    ),
    Listing(
        "trial",
        "trial",
        "pacebridge.validation.trial",
        "A treatment's effect on each score, in a randomised trial.",
    ),
)
EXPORTS = {"simulate_trial": "pacebridge.validation.simulate_trial"}
