"""Beta matrices from files, frames and arrays, read in memory that follows the probes wanted.

A `Grid` is one format's table, as it lies. A `Part` turns a grid into checked betas, probes by
samples. A `BetaSource` joins the parts of one cohort, and is all that the stages see.
"""

from pacebridge.io.betas.probes import cut_suffix
from pacebridge.io.betas.records import BetaReading, Betas, Chunk
from pacebridge.io.betas.source import BetaSource, open_betas
from pacebridge.io.betas.tiles import SampleBlocks

__all__ = [
    "BetaReading",
    "BetaSource",
    "Betas",
    "Chunk",
    "SampleBlocks",
    "cut_suffix",
    "open_betas",
]
