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
    Listing(
        "epm-clocks",
        "compare_epm_clocks",
        "pacebridge.epm.clocks",
        "Compare the pacemaker with the Horvath and Hannum clocks.",
    ),
)
EXPORTS: dict[str, str] = {
    "simulate_epm": "pacebridge.epm.simulate",
    "plot_epm_fits": "pacebridge.report.figures.epm_panels",
}
