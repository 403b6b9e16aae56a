"""Takes a clock's numbers from a downloaded R file. Nothing in the file is run.

model    the object of DunedinPACE's authors, which r_model.py reads
frames   data frames with a column `Probe` of terms, and a column of weights for each clock
tensors  methylCIPHERv2's: `mc_catalog` describes each clock, and `mc_bundles` has its vectors
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.r_model import read_r_models
from pacebridge.clocks.weights_table import clock_of_terms
from pacebridge.io.r_files.rfiles import read_r_objects

_WORDS = {word: word.lower() for word in ("Intercept", "Age", "Female")}


def open_source(path: Path, layout: str) -> Callable[[str], Clock]:
    """Reads the file once. The function gives the weights and own fill values under a key."""
    if layout == "model":
        return {clock.name: clock for clock in read_r_models(path)}.__getitem__
    objects = read_r_objects(path)
    return _Tensors(objects).clock if layout == "tensors" else lambda key: _framed(objects, key)


def _framed(objects: dict[str, Any], key: str) -> Clock:
    parts = [frame.set_index("Probe")[key] for frame in objects.values() if key in frame]
    terms = pd.concat([part.set_axis(part.index.astype("str")) for part in parts])
    return clock_of_terms(key, terms.rename(_WORDS), no_probes())


class _Tensors:
    def __init__(self, objects: dict[str, Any]) -> None:
        self._catalog = objects["mc_catalog"]
        bundles = objects["mc_bundles"].values()
        self._tensors = {name: one for bundle in bundles for name, one in bundle["tensors"].items()}

    def clock(self, key: str) -> Clock:
        means = self._catalog[key]["imputation"].get("ref")
        fill = no_probes() if means is None else self._tensors[_one(means)]
        return clock_of_terms(key, self._terms(key).rename(_WORDS), fill)

    def _terms(self, key: str) -> pd.Series:
        entry = self._catalog[key]
        steps = {_one(step["op"]): step for step in (entry.get("recipe") or {}).values()}
        if "stack" in steps:
            return self._folded(entry["components"], steps["transform"]["params"])
        terms = self._linear(entry, entry.get("coef_path"), entry.get("components"))
        return terms / (len(terms) - 1) if "linear_mean" in steps else terms

    def _linear(self, model: dict[str, Any], file: object, components: Any = None) -> pd.Series:
        file = components["model"]["file"] if file is None else file
        others = {"Intercept": model["intercept"], **(model.get("covariates") or {})}
        numbers = pd.Series({term: float(_one(weight)) for term, weight in others.items()})
        terms: pd.Series = pd.concat([numbers, self._tensors[_one(file)].astype(float)])
        return terms

    def _folded(self, components: dict[str, Any], scale: dict[str, Any]) -> pd.Series:
        """Two linear stages as one: years = m_age + sd_age·(Σ cᵢ·surrogateᵢ − m_cox) / sd_cox."""
        m_cox, sd_cox, m_age, sd_age = (
            _one(scale[name]) for name in ("m_cox", "sd_cox", "m_age", "sd_age")
        )
        parts = [pd.Series({"Intercept": m_age * sd_cox / sd_age - m_cox})]
        for name, weight in self._tensors[_one(components["model"]["file"])].items():
            if name in _WORDS:
                parts.append(pd.Series({name: weight}))
            elif name in components:
                parts.append(weight * self._linear(components[name], components[name]["file"]))
            else:
                parts.append(weight * self._terms(name))
        folded: pd.Series = pd.concat(parts).groupby(level=0, sort=False).sum() * sd_age / sd_cox
        return folded


def _one(vector: Any) -> Any:
    return np.asarray(vector).item()
