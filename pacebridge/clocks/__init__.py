"""Scoring methylation data."""

from pacebridge.core.listing import Listing

STAGES = (
    Listing("score", "score", "pacebridge.clocks.score", "Score samples with epigenetic clocks."),
)
EXPORTS = {
    "Clock": "pacebridge.clocks.clock",
    "load_clock": "pacebridge.clocks.catalogue",
    "list_clocks": "pacebridge.clocks.catalogue",
}
