"""The Epigenetic Pacemaker."""

from pacebridge.core.listing import Listing

STAGES: tuple[Listing, ...] = (
    Listing("epm", "fit_epm", "Fit epigenetic ages, and find their trend."),
    Listing("epm-predict", "predict_epm", "Apply a fitted pacemaker to new samples."),
    Listing(
        "epm-clocks",
        "compare_epm_clocks",
        "Compare the pacemaker with the Horvath and Hannum clocks.",
    ),
)
EXPORTS: dict[str, str] = {
    "simulate_epm": "pacebridge.epm.simulate_epm",
    "plot_epm_fits": "pacebridge.epm.epm_panels",
}
