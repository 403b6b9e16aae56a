"""Pace of Aging from repeated biomarkers."""

from pacebridge.core.listing import Listing

STAGES: tuple[Listing, ...] = ()
EXPORTS: dict[str, str] = {}
