"""The figures of `pace` are those of its three steps."""

from pacebridge.pace import prepare_figures, scale_figures, slopes_figures

FIGURES = scale_figures.FIGURES | prepare_figures.FIGURES | slopes_figures.FIGURES
