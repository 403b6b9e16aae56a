"""The clock in a result of `train`."""

from pacebridge.clocks.clock import Clock
from pacebridge.core.errors import InputError
from pacebridge.core.result import Result


def trained_clock(result: Result, name: str) -> Clock:
    """Every probe that the model was offered is background, and those that it chose score."""
    intercept = result.summary.get("intercept")
    if result.stage != "train" or "probes" not in result.tables or intercept is None:
        raise InputError(f"A result of {result.stage} is not a clock. Give one that train made.")
    probes = result["probes"].set_index("probe")
    chosen = probes[probes["weight"] != 0]
    return Clock(
        name,
        chosen["weight"],
        float(intercept),
        rules="framinghampace",
        fill=probes["mean"],
        background=probes["mean"],
        importance=chosen["importance"],
    )
