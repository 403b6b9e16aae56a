"""A clock is data: weights, and what to do about probes that are missing."""

import hashlib
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pacebridge.clocks.published import RULES, About, Rules, Transform
from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some
from pacebridge.io.betas.scales import RANGES

BY_PROBE = ("weights", "fill", "background", "importance", "squared")
_NO_PROBES = pd.Series(np.empty(0), pd.Index([], dtype="str")).astype(float)


def no_probes() -> "pd.Series[float]":
    return _NO_PROBES


@dataclass(frozen=True, eq=False, repr=False)
class Clock:
    """Weights, and the rules by which they make a score.

    score = transform(intercept + Σ weight·beta + Σ squared·beta²
                      + age_weight·age + female_weight·female)
    """

    name: str
    weights: "pd.Series[float]"
    """By scoring probe."""
    intercept: float = 0.0
    transform: Transform = "identity"
    """Horvath's turns x into years: 21·eˣ − 1 below zero, and 21x + 20 above."""
    rules: Rules = RULES["linear"]
    """Its preprocessing, imputation and coverage rule. The name of a set of them will do."""
    fill: "pd.Series[float]" = field(default_factory=no_probes)
    """By probe: the beta that stands in where the cohort cannot supply one.

    In a clock that takes a mean, it is the beta at which the probe adds nothing.
    """
    background: "pd.Series[float]" = field(default_factory=no_probes)
    """By probe: the means whose distribution each sample is normalised to, if there are any."""
    importance: "pd.Series[float]" = field(default_factory=no_probes)
    """By scoring probe: its part in a sample's coverage, if the rules count importance."""
    age_weight: float = 0.0
    female_weight: float = 0.0
    squared: "pd.Series[float]" = field(default_factory=no_probes)
    """By scoring probe: the weight of its squared beta, where it has one."""
    blood_fill: bool = False
    """Whether `fill` holds blood medians for want of the clock's own values."""
    about: About = field(default_factory=About)

    def __post_init__(self) -> None:
        for name in BY_PROBE:
            object.__setattr__(self, name, self._checked(name, getattr(self, name)))
        rules = RULES[self.rules] if isinstance(self.rules, str) else self.rules
        if len(self.background):
            rules = replace(rules, preprocessing="quantile")
        object.__setattr__(self, "rules", rules)
        if self.weights.empty:
            raise self._refusal("has no probe with a weight other than zero")
        if not np.isfinite([self.intercept, self.age_weight, self.female_weight]).all():
            raise self._refusal("has an intercept or a covariate weight that is not a number")
        if self.normalises:
            self._needs(self.weights, "background", "a background mean")
        if self.has_importance:
            self._needs(self.weights, "importance", "an importance")
        if rules.aggregate == "mean":
            self._needs(self.weights, "fill", "a fill value")
        if len(self.squared):
            self._needs(self.squared, "weights", "a weight, which may be zero,")
        if (len(self.squared) or rules.aggregate == "mean") and rules.preprocessing != "none":
            raise self._refusal("preprocesses its betas, so cannot square or average them")

    def _checked(self, name: str, values: "pd.Series[float]") -> "pd.Series[float]":
        if values.empty:
            return _NO_PROBES
        probes = pd.Index(values.index, dtype="str", name="probe")
        if name != "weights" and probes.equals(self.weights.index):
            probes = self.weights.index
        elif len(probes.array.unique()) < len(probes):
            raise self._refusal(f"repeats {name_some(probes[probes.duplicated()])} in its {name}")
        numbers = values.to_numpy(float, na_value=np.nan)
        if (unusable := ~np.isfinite(numbers)).any():
            raise self._refusal(f"has no number for {name_some(probes[unusable])} in its {name}")
        lowest, highest = RANGES["beta"]
        outside = (numbers < lowest) | (numbers > highest)
        if name in ("fill", "background") and outside.any():
            raise self._refusal(f"has no beta for {name_some(probes[outside])} in its {name}")
        return pd.Series(numbers, probes, name=name)

    def _needs(self, wanting: "pd.Series[float]", name: str, what: str) -> None:
        lacking = wanting.index.difference(getattr(self, name).index)
        if len(lacking):
            raise self._refusal(f"lacks {what} for the scoring probes {name_some(lacking)}")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The clock {self.name!r} {cause}. Check the file that it came from.")

    @property
    def normalises(self) -> bool:
        return self.rules.preprocessing == "quantile"

    @property
    def standardises(self) -> bool:
        return self.rules.preprocessing == "standardise"

    @property
    def has_importance(self) -> bool:
        return self.rules.coverage == "importance"

    @property
    def probes(self) -> "pd.Index[str]":
        """Every probe that is weighed or ranked: the background, if there is one."""
        return (self.background if self.normalises else self.weights).index

    def by_probe(self, values: "pd.Series[float]", lacking: float = np.nan) -> Floats:
        """The values in the order of `probes`. Do not write to them."""
        if values.empty:
            return np.full(len(self.probes), lacking)
        if not values.index.equals(self.probes):
            values = values.reindex(self.probes, fill_value=lacking)
        return np.asarray(values.array, np.float64)

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of the lines `term,weight`, sorted, without zeros, to 15 digits."""
        terms = {"Intercept": self.intercept, "Age": self.age_weight, "Female": self.female_weight}
        terms |= dict(zip(self.weights.index.tolist(), self.weights.tolist(), strict=True))
        terms |= {f"{probe}^2": weight for probe, weight in self.squared.items()}
        lines = (f"{term},{terms[term]:.15g}\n" for term in sorted(terms) if terms[term])
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    def plain(self) -> dict[str, object]:
        """Its fields, with the rules and the description as dicts."""
        held = {one.name: getattr(self, one.name) for one in fields(self)}
        return held | {"rules": asdict(self.rules), "about": asdict(self.about)}

    def to_r(self) -> dict[str, object]:
        series = {name: by_probe_for_r(getattr(self, name)) for name in BY_PROBE}
        return {**self.plain(), **series, "checksum": self.checksum}

    def __repr__(self) -> str:
        return (
            f"Clock({self.name!r}, {counted(len(self.weights), 'probe(s)')}, {self.rules.name} "
            "rules)"
        )


def by_probe_for_r(values: "pd.Series[float]") -> dict[str, object]:
    return {"probe": values.index, "value": values.to_numpy()}
