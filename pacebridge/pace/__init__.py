"""Pace of Aging from repeated biomarkers."""

from pacebridge.core.listing import Listing

STAGES = (
    Listing("pace", "pace_of_aging", "Prepare, slopes and scale in one call."),
    Listing("prepare", "prepare_biomarkers", "Clean and standardise repeated biomarkers."),
    Listing("slopes", "fit_slopes", "Fit each person's slope across biomarkers."),
    Listing("scale", "scale_pace", "Scale slopes to a Pace of Aging by mortality."),
)
EXPORTS = {"simulate_biomarkers": "pacebridge.pace.simulate_biomarkers"}
