"""The Epigenetic Pacemaker and Pace of Aging, natively and in R. Names load when first used."""

from importlib import import_module

from pacebridge import study
from pacebridge.stages import EXPORTS, LISTINGS

_STAGES = {listing.function: listing for listing in LISTINGS.values()}
_MODULES = {
    **EXPORTS,
    **study.EXPORTS,
    "Result": "pacebridge.core.result",
    "PacebridgeError": "pacebridge.core.errors",
    "InputError": "pacebridge.core.errors",
    "FitError": "pacebridge.core.errors",
    "RMissingError": "pacebridge.core.errors",
    "ParityError": "pacebridge.parity.verify",
    "load": "pacebridge.api",
    "dataset": "pacebridge.datasets",
}
__all__ = [*_STAGES, *_MODULES]


def __getattr__(name: str) -> object:
    if name in _STAGES:
        value = import_module("pacebridge.api").stage_function(_STAGES[name])
    elif name in _MODULES:
        value = getattr(import_module(_MODULES[name]), name)
    elif name == "__version__":
        value = import_module("importlib.metadata").version("pacebridge")
    else:
        raise AttributeError(f"module 'pacebridge' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
