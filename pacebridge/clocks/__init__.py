"""Scoring methylation data."""

from pacebridge.core.listing import Listing

STAGES: tuple[Listing, ...] = ()
EXPORTS: dict[str, str] = {}
