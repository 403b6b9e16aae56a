"""The sites that lead so far in any of several rankings, while the rest stream past."""

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats


class Leaders:
    """Scores are sites by rankings, with −∞ for a site that cannot be used. Ties go by name."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._scores: list[pd.DataFrame] = []
        self._betas: list[Floats] | None = []
        self._lowest: Floats | float = -np.inf

    def offer(self, probes: "pd.Index[str]", scores: Floats, betas: Floats | None) -> None:
        """The leaders' betas are kept too, if every site comes with its own."""
        rows = self._contending(scores)
        self._scores.append(pd.DataFrame(scores[rows], probes[rows]))
        if betas is None or self._betas is None:
            self._betas = None
        else:
            self._betas.append(betas[rows])
        if sum(map(len, self._scores[1:])) > self._count:
            self._thin()

    def best(self) -> list[list[str]]:
        """Each ranking's leaders, best first."""
        by_name = self._thin().sort_index()
        names, rankings = by_name.index.to_numpy(), by_name.to_numpy().T
        best = [np.argsort(-scores, kind="stable")[: self._count] for scores in rankings]
        return [
            names[rows[scores[rows] > -np.inf]].tolist()
            for rows, scores in zip(best, rankings, strict=True)
        ]

    def betas(self) -> pd.DataFrame | None:
        probes = self._thin().index
        return pd.DataFrame(self._betas[0], probes, copy=False) if self._betas else None

    def _contending(self, scores: Floats) -> Bools:
        return np.asarray(((scores >= self._lowest) & (scores > -np.inf)).any(axis=1))

    def _thin(self) -> pd.DataFrame:
        scores = pd.concat(self._scores)
        if len(scores) > self._count:
            self._lowest = np.partition(scores.to_numpy(), -self._count, axis=0)[-self._count]
        rows = self._contending(scores.to_numpy())
        self._scores = [scores[rows]]
        self._betas = self._betas and [np.concatenate(self._betas)[rows]]
        return self._scores[0]
