"""Scoring methylation data."""

from pacebridge.core.listing import Listing

STAGES = (
    Listing("qc", "qc", "Find bad, swapped and duplicated samples."),
    Listing("score", "score", "Score samples with epigenetic clocks."),
    Listing("cells", "estimate_cells", "Estimate cell fractions."),
)
EXPORTS = {
    "list_references": "pacebridge.clocks.named_references",
    "add_reference": "pacebridge.clocks.named_references",
    "Clock": "pacebridge.clocks.clock",
    "load_clock": "pacebridge.clocks.catalogue",
    "list_clocks": "pacebridge.clocks.catalogue",
    "clock_probes": "pacebridge.clocks.catalogue",
    "export_clock": "pacebridge.clocks.catalogue",
    "add_clock": "pacebridge.clocks.adding",
    "add_clocks": "pacebridge.clocks.adding",
    "simulate_series": "pacebridge.clocks.simulate_series",
}
