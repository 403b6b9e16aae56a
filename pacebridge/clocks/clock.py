"""A clock is data: weights, and what to do about probes that are missing."""

import hashlib
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from pacebridge.core.errors import InputError, name_some
from pacebridge.io.betas.scales import RANGES

Rules = Literal["linear", "dunedinpace", "framinghampace", "trained"]
Transform = Literal["identity", "horvath"]
BY_PROBE = ("weights", "fill", "background", "importance")


def _no_probes() -> "pd.Series[float]":
    return pd.Series(dtype=float)


@dataclass(frozen=True, eq=False, repr=False)
class Clock:
    """score = transform(intercept + Σ weight·beta + age_weight·age + female_weight·female)"""

    name: str
    weights: "pd.Series[float]"
    """By scoring probe."""
    intercept: float = 0.0
    transform: Transform = "identity"
    """Horvath's turns x into years: 21·eˣ − 1 below zero, and 21x + 20 above."""
    rules: Rules = "linear"
    """Whose rules of coverage and imputation apply."""
    fill: "pd.Series[float]" = field(default_factory=_no_probes)
    """By probe: the beta that stands in where the cohort cannot supply one."""
    background: "pd.Series[float]" = field(default_factory=_no_probes)
    """By probe: the means whose distribution each sample is normalised to.

    A linear clock has none, nor has one that was trained on raw betas.
    """
    importance: "pd.Series[float]" = field(default_factory=_no_probes)
    """By scoring probe: its part in a sample's coverage, for FraminghamPACE and a trained clock."""
    age_weight: float = 0.0
    female_weight: float = 0.0

    def __post_init__(self) -> None:
        for name in BY_PROBE:
            object.__setattr__(self, name, self._checked(name, getattr(self, name)))
        if self.weights.empty:
            raise self._refusal("has no probe with a weight other than zero")
        if not np.isfinite([self.intercept, self.age_weight, self.female_weight]).all():
            raise self._refusal("has an intercept or a covariate weight that is not a number")
        if self.normalises:
            self._needs_all_probes("background", "a background mean")
        if self.has_importance:
            self._needs_all_probes("importance", "an importance")

    def _checked(self, name: str, values: "pd.Series[float]") -> "pd.Series[float]":
        probes = pd.Index(values.index, dtype="str", name="probe")
        if probes.has_duplicates:
            raise self._refusal(f"repeats {name_some(probes[probes.duplicated()])} in its {name}")
        numbers = values.to_numpy(float, na_value=np.nan)
        if (unusable := ~np.isfinite(numbers)).any():
            raise self._refusal(f"has no number for {name_some(probes[unusable])} in its {name}")
        lowest, highest = RANGES["beta"]
        outside = (numbers < lowest) | (numbers > highest)
        if name in ("fill", "background") and outside.any():
            raise self._refusal(f"has no beta for {name_some(probes[outside])} in its {name}")
        return pd.Series(numbers, probes, name=name)

    def _needs_all_probes(self, name: str, what: str) -> None:
        lacking = self.weights.index.difference(getattr(self, name).index)
        if len(lacking):
            raise self._refusal(f"lacks {what} for the scoring probes {name_some(lacking)}")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The clock {self.name!r} {cause}. Check the file that it came from.")

    @property
    def normalises(self) -> bool:
        return not self.background.empty if self.rules == "trained" else self.rules != "linear"

    @property
    def has_importance(self) -> bool:
        return self.rules in ("framinghampace", "trained")

    @property
    def probes(self) -> "pd.Index[str]":
        """Every probe that scoring reads: the background, if there is one."""
        return (self.background if self.normalises else self.weights).index

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of the lines `term,weight`, sorted, without zeros, to 15 digits."""
        terms = {"Intercept": self.intercept, "Age": self.age_weight, "Female": self.female_weight}
        terms |= dict(zip(self.weights.index.tolist(), self.weights.tolist(), strict=True))
        lines = (f"{term},{terms[term]:.15g}\n" for term in sorted(terms) if terms[term])
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    def to_r(self) -> dict[str, object]:
        """As plain values, with each series as a list of `probe` and `value`."""
        plain = {one.name: getattr(self, one.name) for one in fields(self)}
        for name in BY_PROBE:
            plain[name] = {"probe": plain[name].index, "value": plain[name].to_numpy()}
        return plain | {"checksum": self.checksum}

    def __repr__(self) -> str:
        return f"Clock({self.name!r}, {len(self.weights):,} probes, {self.rules} rules)"
