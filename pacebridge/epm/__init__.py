"""The Epigenetic Pacemaker."""

from pacebridge.core.listing import Listing

STAGES: tuple[Listing, ...] = (
    Listing("epm", "fit_epm", "pacebridge.epm.fit", "Fit epigenetic ages, and find their trend."),
    Listing(
        "epm-predict",
        "predict_epm",
        "pacebridge.epm.predict",
        "Apply a fitted pacemaker to new samples.",
    ),
)
EXPORTS: dict[str, str] = {"simulate_epm": "pacebridge.epm.simulate"}
