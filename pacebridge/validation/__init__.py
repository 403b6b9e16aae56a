"""Validating a biomarker."""

from pacebridge.core.listing import Listing

STAGES = (
    Listing("table-one", "table_one", "A paper's Table 1: who is in the study, by group."),
    Listing("reliability", "reliability", "Agreement between replicate samples: the ICC."),
    Listing("age-trend", "age_trend", "The slope of each score on age, between people."),
    Listing("within", "within_change", "Change in each score over time, within people."),
    Listing("associate", "associate", "How each score differs with an exposure."),
    Listing("cox", "cox", "Hazard ratios for the time to an event."),
    Listing("hazards", "hazard_curves", "Hazard curves at chosen values of each score."),
    Listing("poisson", "poisson", "Rate ratios for a count."),
    Listing(
        "multinomial", "multinomial", "Relative risk ratios for an outcome with several categories."
    ),
    Listing("trial", "trial", "A treatment's effect on each score, in a randomised trial."),
    Listing("power", "power", "A trial's size, power or least detectable effect."),
)
EXPORTS = {"simulate_trial": "pacebridge.validation.simulate_trial"}
