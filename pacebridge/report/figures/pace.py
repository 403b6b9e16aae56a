"""The figures of `pace` are those of its three steps."""

from pacebridge.report.figures import prepare, scale, slopes

FIGURES = scale.FIGURES | prepare.FIGURES | slopes.FIGURES
