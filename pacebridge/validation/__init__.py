"""Validating a biomarker."""

from pacebridge.core.listing import Listing

STAGES: tuple[Listing, ...] = ()
EXPORTS: dict[str, str] = {}
