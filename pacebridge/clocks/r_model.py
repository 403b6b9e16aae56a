"""The R object in which the authors of DunedinPACE and FraminghamPACE keep a model.

It is a list or an environment. `model_names` holds the keys, and each other field is a list by key.
A model without a background, such as DunedinPoAm38, weighs raw betas. Two fields are ours:
`pacebridge_rules`, and `training_means`, of every probe that a raw clock was offered. Such a clock
is read as raw even if it was given a background for the authors' code.
"""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.published import RULES, Rules
from pacebridge.clocks.trained import by_published_rules, from_version_1
from pacebridge.core.errors import InputError
from pacebridge.core.named_matrix import NamedVector
from pacebridge.io.outputs.atomic import atomic_file
from pacebridge.io.r_files.rfiles import read_r_objects
from pacebridge.rbridge.serialize import rda


def read_r_models(path: Path) -> list[Clock]:
    """The clocks in a file; none if it holds something else."""
    return [
        _Model(path, fields, str(key)).clock()
        for fields in read_r_objects(path).values()
        if isinstance(fields, dict) and "model_names" in fields
        for key in np.ravel(fields["model_names"])
    ]


class _Model:
    def __init__(self, path: Path, fields: dict[str, object], key: str) -> None:
        self._path, self._key = path, key
        self._fields = {
            name: by_key[key]
            for name, by_key in fields.items()
            if isinstance(by_key, dict | pd.Series) and key in by_key and by_key[key] is not None
        }

    def clock(self) -> Clock:
        rules, none = self._rules(), no_probes()
        raw = "training_means" in self._fields
        # The authors score everyone at the centring age, and as half female.
        half_female = self._number("female_weight") / 2 if "female_weight" in self._fields else 0
        clock = Clock(
            self._key,
            self._in_order("model_weights", "model_probes"),
            self._number("model_intercept") + half_female,
            rules=rules,
            fill=self._by_name("training_means" if raw else "model_means", "model_probes").dropna(),
            background=self._background() if self._has_background and not raw else none,
            importance=self._by_name("model_importance_pct", "model_probes")
            if rules.coverage == "importance"
            else none,
        )
        return from_version_1(clock) if self._exported_by_version_1 else clock

    @property
    def _has_background(self) -> bool:
        return "gold_standard_probes" in self._fields or "gold_standard_means" in self._fields

    @property
    def _exported_by_version_1(self) -> bool:
        """It wrote covariate weights of zero, which a fitted model never has."""
        return "pacebridge_rules" not in self._fields and all(
            name in self._fields and self._number(name) == 0
            for name in ("age_weight", "female_weight")
        )

    def _rules(self) -> Rules:
        if "pacebridge_rules" in self._fields:
            stated = " ".join(map(str, self._vector("pacebridge_rules")))
            if stated not in RULES:
                raise self._refusal(f"has the unknown rules {stated!r}")
            return RULES[stated]
        if "model_importance_pct" in self._fields:
            return RULES["framinghampace"]
        return RULES["dunedinpace" if self._has_background else "linear"]

    def _background(self) -> "pd.Series[float]":
        means = self._by_name("gold_standard_means", "gold_standard_probes")
        if set(means.index) != set(self._vector("gold_standard_probes")):
            raise self._refusal("has gold_standard_means for other probes than its background's")
        return means

    def _vector(self, name: str) -> np.ndarray[Any, Any]:
        if name not in self._fields:
            raise self._refusal(f"has no {name}")
        return np.ravel(np.asarray(self._fields[name]))

    def _numbers(self, name: str) -> np.ndarray[Any, Any]:
        values = self._vector(name)
        if values.dtype.kind not in "fiu":
            raise self._refusal(f"has something other than numbers as its {name}")
        return values

    def _number(self, name: str) -> float:
        values = self._numbers(name)
        if len(values) != 1:
            raise self._refusal(f"has {len(values)} values as its {name}")
        return float(values[0])

    def _in_order(self, name: str, probes_name: str) -> "pd.Series[float]":
        values, probes = self._numbers(name), self._vector(probes_name)
        if len(values) != len(probes):
            raise self._refusal(
                f"has {name} of length {len(values):,}, and {probes_name} of length {len(probes):,}"
            )
        return pd.Series(values, probes, dtype=float)

    def _by_name(self, name: str, probes_name: str) -> "pd.Series[float]":
        named = self._fields.get(name)
        if isinstance(named, pd.Series):
            return pd.Series(self._numbers(name), named.index, dtype=float)
        return self._in_order(name, probes_name)

    def _refusal(self, cause: str) -> InputError:
        return InputError(
            f"In {self._path}, the model {self._key!r} {cause}. Use the authors' file as it is."
        )


def write_r_model(clock: Clock, path: Path, as_published: bool) -> None:
    """Write an .rda file whose one object is named after the file, as R's `data()` expects."""
    steps = clock.transform != "identity" or clock.standardises or clock.rules.aggregate == "mean"
    if steps or len(clock.squared) or clock.age_weight or clock.female_weight:
        raise InputError(
            "The authors' layout has no transform, mean, standardisation, squares, age or sex, so "
            f"{clock.name!r} would get other scores from it. Use `pacebridge clocks probes`."
        )
    background = (by_published_rules(clock) if as_published else clock).background
    fields: dict[str, object] = {
        "model_probes": clock.weights.index.to_numpy(str),
        "model_weights": clock.weights,
        "model_intercept": float(clock.intercept),
        "model_means": clock.fill if len(background) else clock.fill.reindex(clock.weights.index),
        "pacebridge_rules": clock.rules.name,
    }
    if len(background):
        fields["gold_standard_probes"] = background.index.to_numpy(str)
        fields["gold_standard_means"] = background
    if clock.rules.as_published and not clock.normalises:
        fields["training_means"] = clock.fill
    if clock.has_importance:
        # The intercept already holds the covariates at their reference values.
        fields |= {
            "age_weight": 0.0,
            "female_weight": 0.0,
            "model_importance_pct": clock.importance / clock.importance.sum(),
        }
    model: dict[str, object] = {"model_names": clock.name}
    for key, one in fields.items():
        named = NamedVector(one.to_numpy(float), one.index) if isinstance(one, pd.Series) else one
        model[key] = {clock.name: named}
    with atomic_file(path) as draft:
        draft.write_bytes(gzip.compress(b"".join(rda({path.stem: model})), mtime=0))
