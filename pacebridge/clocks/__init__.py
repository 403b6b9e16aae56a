"""Scoring methylation data."""

from pacebridge.core.listing import Listing

STAGES: tuple[Listing, ...] = ()
EXPORTS = {
    "Clock": "pacebridge.clocks.clock",
    "load_clock": "pacebridge.clocks.catalogue",
    "list_clocks": "pacebridge.clocks.catalogue",
}
