"""Figures and the HTML report, drawn from saved results only."""

from pacebridge.core.caches import house_matplotlib

house_matplotlib()  # every figure is drawn through this package
