"""Training methylation clocks."""

from pacebridge.core.listing import Listing

STAGES = (Listing("train", "train_clock", "Train a bagged elastic net or ridge."),)
EXPORTS = {"simulate_methylation": "pacebridge.training.simulate_methylation"}
