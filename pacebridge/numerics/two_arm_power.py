"""The power of a two-sided t test between two arms, adjusted for k covariates.

With n₀ and n₁ people analysed, N = n₀ + n₁, and the residual SD σ:

    error² = σ²·(1/n₀ + 1/n₁)·(N − 1)/(N − 1 − k)
    df     = (1/n₀ + 1/n₁)² / Σ 1/(nᵢ²(nᵢ − 1)) · (N − 2 − k)/(N − 2)
    power  = P(F > t²),   F noncentral on 1 and df with λ = (effect/error)²,   t the critical value

The last factor of the error is the cost of the covariates' chance imbalance. The first factor of
df is Satterthwaite's for CR2 errors, which is N − 2 where the arms are equal.
"""

from dataclasses import dataclass
from math import ceil, floor, sqrt

from scipy.optimize import brentq
from scipy.special import stdtrit
from scipy.stats import ncf

_ROUNDING = 1e-9  # so that 1.1 × 10 people are 11


@dataclass(frozen=True)
class TwoArms:
    """A trial of any size. Sizes are of the people randomised."""

    residual_sd: float
    covariates: int
    allocation: float
    """The number of treated people for each control."""
    dropout: float
    alpha: float

    def with_controls(self, control: int) -> tuple[int, int]:
        return control, ceil(self.allocation * control - _ROUNDING)

    def split(self, people: int) -> tuple[int, int]:
        control = floor(people / (1 + self.allocation) + _ROUNDING)
        return control, people - control

    def can_analyse(self, arms: tuple[int, int]) -> bool:
        """Two people in each arm, and a degree of freedom."""
        kept = 1 - self.dropout + _ROUNDING
        return min(arms) * kept >= 2 and sum(arms) * kept >= self.covariates + 3

    def error_and_df(self, arms: tuple[int, int]) -> tuple[float, float]:
        sizes, k = [arm * (1 - self.dropout) for arm in arms], self.covariates
        total, spread = sum(sizes), sum(1 / n for n in sizes)
        df = spread**2 / sum(1 / (n**2 * (n - 1)) for n in sizes) * (total - 2 - k) / (total - 2)
        return self.residual_sd * sqrt(spread * (total - 1) / (total - 1 - k)), df

    def power(self, effect: float, arms: tuple[int, int]) -> float:
        error, df = self.error_and_df(arms)
        return float(ncf.sf(stdtrit(df, self.alpha / 2) ** 2, 1, df, (effect / error) ** 2))

    def least_effect(self, power: float, arms: tuple[int, int]) -> float:
        high = self.error_and_df(arms)[0]
        low = 1e-6 * high
        while self.power(high, arms) < power:
            low, high = high, 2 * high
        return float(brentq(lambda one: self.power(one, arms) - power, low, high, xtol=1e-13 * low))

    def fewest_people(self, effect: float, power: float) -> tuple[int, int]:
        def suffices(control: int) -> bool:
            arms = self.with_controls(control)
            return self.can_analyse(arms) and self.power(effect, arms) >= power

        few, enough = 1, 2
        while not suffices(enough):
            few, enough = enough, 2 * enough
        while enough - few > 1:
            middle = (few + enough) // 2
            few, enough = (few, middle) if suffices(middle) else (middle, enough)
        return self.with_controls(enough)
