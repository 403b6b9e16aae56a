"""A fitted model as its user sees it: a result, with R's functions of a fit as methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from html import escape
from inspect import signature
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.frames import quick_frame, text_array
from pacebridge.core.result import Result
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table
from pacebridge.models.fit_input import typed_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Name, walk
from pacebridge.models.model import Aligned, Covariance, Model, choice, wald_table
from pacebridge.models.model_call import read_call, uses_id
from pacebridge.models.printing import printed
from pacebridge.models.saved_predictor import saved_linear_predictor

Weights = Mapping[str, float]
_MOST_PUBLIC = 12  # coefficients of one variable; more are probably people's or chips' own


@dataclass(frozen=True)
class Live:
    """A model with its rows, and the errors that were asked for."""

    model: Model
    vcov: str | None
    cluster: Any

    @cached_property
    def clusters(self) -> Ints | None:
        """`cluster` is a column that the fit has, or a label for each row of its table."""
        if self.cluster is None:
            return None
        frame, table = self.model.frame, self.model.frame.scope.table
        if isinstance(self.cluster, str) and self.cluster not in table:
            raise InputError(
                f"The fit has only the columns that its call uses, and not {self.cluster!r}. Give "
                "that column itself, or give `cluster` when fitting."
            )
        labels = table[self.cluster] if isinstance(self.cluster, str) else self.cluster
        if isinstance(labels, pd.Series) and not labels.index.equals(table.index):
            labels = labels.reindex(table.index)
        if len(labels) != len(table):
            raise InputError(
                f"There {agreed(len(labels), 'is/are')} {counted(len(labels), 'cluster label(s)')} "
                f"for {len(table)} rows."
            )
        numbers = pd.Series(labels).iloc[frame.positions].factorize()[0]
        if numbers.min() < 0 or numbers.max() < 1:
            cause = (
                "Some rows of the fit have no cluster"
                if numbers.min() < 0
                else "There is only one cluster"
            )
            raise InputError(f"{cause}. Correct that column, or leave out {opt('cluster')}.")
        return np.asarray(numbers, dtype=np.intp)

    @cached_property
    def covariance(self) -> Covariance:
        if self.vcov is None and self.cluster is None:
            return self.model.covariance
        return self.model.robust(self.vcov, self.clusters)


def correlation_table(model: Model, covariance: Covariance) -> pd.DataFrame:
    """Each pair of coefficients that are not aliased, in the order of R's `lower.tri`."""
    names = list(compress(model.names, model.kept))
    first, second, terms, others = _pairs(tuple(names))
    with np.errstate(all="ignore"):
        error = np.sqrt(np.diag(covariance.matrix))
        correlation = covariance.matrix[first, second] / (error[first] * error[second])
    return quick_frame({"term": terms, "other": others}, {"correlation": correlation})


@lru_cache(maxsize=8)
def _pairs(names: tuple[str, ...]) -> tuple[Ints, Ints, ExtensionArray, ExtensionArray]:
    first, second = np.triu_indices(len(names), 1)
    return first, second, text_array(names).take(first), text_array(names).take(second)


class Fit(Result):
    """A fitted model. `table` has its coefficients, and `summary` its statistics.

    A fit that was loaded, or made in R, has no rows of data, and so no residuals.
    """

    @property
    def call(self) -> str:
        return read_call(self.provenance["options"]["call"]).call.text

    @property
    def coef(self) -> pd.Series:
        """The estimates by name, with NaN for any that is aliased."""
        return pd.Series(self._coefficients["estimate"].to_numpy(), self._names)

    @property
    def aic(self) -> float:
        return self._statistic("aic")

    @property
    def bic(self) -> float:
        return self._statistic("bic")

    def vcov(self, type: str | None = None, cluster: Any = None) -> pd.DataFrame:
        """The covariance of the estimates: the fit's own, or HC0 to HC3 or CR2 as `type` says.

        `cluster` is a column of the fit, or a label for each row of its table; by default the
        one that the fit was given.
        """
        kept = self.coef.notna().to_numpy()
        whole = np.full((len(kept), len(kept)), np.nan)
        whole[np.ix_(kept, kept)] = self._covariance(type, cluster).matrix
        return pd.DataFrame(whole, self._names, self._names)

    def coeftest(self, vcov: str | None = None, cluster: Any = None) -> pd.DataFrame:
        """The table of coefficients with other errors, as `lmtest::coeftest` gives it."""
        return self._model("coeftest()").coefficients(self._covariance(vcov, cluster))

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """R's `confint`: from the profile likelihood for a `glm`, and otherwise Wald's."""
        _check_level(level)
        table = self._coefficients
        estimate, error, df = (table[name].to_numpy() for name in ("estimate", "std_error", "df"))
        robust = self.options["vcov"] or self.options["cluster"]
        kind = "table" if robust else read_call(self.call).fitter.intervals
        wald = wald_table(
            {"term": self._names}, estimate, error, np.inf if kind == "normal" else df, level
        )
        if kind == "profile" and (limits := self._model("confint()").intervals(level)) is not None:
            wald[["conf_low", "conf_high"]] = limits
        return wald[["term", "conf_low", "conf_high"]]

    def contrast(
        self, weights: Weights | Mapping[str, Weights], level: float = 0.95
    ) -> pd.DataFrame:
        """Linear combinations of the coefficients.

        Give one as `{"armB": 1, "armC": -1}`, or several as `{"B - C": {...}, ...}`.
        """
        _check_level(level)
        several = all(isinstance(one, Mapping) for one in weights.values())
        named: Mapping[str, Any] = weights if several else {"contrast": weights}
        matrix = np.array([self._weights(one) for one in named.values()])
        covariance = self._covariance(None, None)
        df: Floats | float = covariance.df
        if self.live is not None:
            df = self.live.model.contrast_df(matrix, covariance, self.live.clusters)
        elif np.ndim(df):
            self._model("A contrast's degrees of freedom")
        error = np.sqrt(np.einsum("cp,pq,cq->c", matrix, covariance.matrix, matrix))
        estimate = matrix @ self.coef.dropna().to_numpy()
        return wald_table({"contrast": list(named)}, estimate, error, df, level)

    def fitted(self) -> Aligned:
        """For each row of the table, with NaN where the fit did not use the row."""
        return self._model("fitted()").fitted()

    def residuals(self, type: str | None = None) -> Aligned:
        """For each row of the table. The types, and the default, are R's for this model."""
        return self._model("residuals()").residuals(type)

    def predict(self, new: object = None, **options: Any) -> Aligned:
        """For each row of `new`, or of the fit's table, with the options of R's `predict`.

        Splines, `scale()` and the like keep what they learnt in the fit.
        """
        if "interval" in options:
            _check_level(options.get("level", 0.95))
        uncertain = options.get("se_fit") or options.get("interval", "none") != "none"
        if uncertain and (self.options["vcov"] or self.options["cluster"]):
            raise InputError("A prediction's error cannot be robust. Use contrast(), which can.")
        described = self.provenance["diagnostics"].get("predictor")
        if self.live is not None or new is None or described is None:
            scope = None if new is None else Scope(self._new_rows(new))
            model = self._model("predict()")
            try:
                signature(model.predict).bind(scope, **options)
            except TypeError as error:
                model.unsupported(f"That option of predict() ({error})")
            return model.predict(scope, **options)
        wanted = choice(options.pop("type", None), ["link", "response"], "The type")
        if options:
            self._model(f"The option {next(iter(options))!r}")
        linear = saved_linear_predictor(described, self.coef.to_numpy(), self._new_rows(new))
        if wanted == "link" or described["link"] == "identity":
            return linear
        from pacebridge.numerics.links import LINKS

        return pd.Series(LINKS[described["link"]].inverse(linear.to_numpy()), linear.index)

    def anova(self, *others: "Fit", **options: Any) -> pd.DataFrame:
        """R's `anova`: tests of nested fits, this one first, or else of this fit's terms."""
        fits = (self, *others)
        if any(one.options["vcov"] or one.options["cluster"] for one in fits):
            raise InputError(
                "anova() cannot use robust errors. Fit without them, or use contrast()."
            )
        first, *rest = (one._model("anova()") for one in fits)
        return first.anova(rest, **options)

    def __getattr__(self, name: str) -> Any:
        """The methods that only some models have, such as `cox_zph` and `ranef`."""
        model = getattr(self.__dict__.get("live"), "model", None)
        if name in getattr(model, "METHODS", ()):
            return getattr(model, name)
        hint = "" if model else " A fit that was loaded, or made in R, has only the common methods."
        raise AttributeError(f"This fit has no {name!r}.{hint}")

    @property
    def public(self) -> pd.DataFrame:
        """The coefficients that a report may show: none whose name could be a person's ID."""
        table = self.tables.get("coefficients", quick_frame({"term": []}, {"estimate": []}))
        call, hidden = read_call(self.call), np.zeros(len(table), dtype=bool)
        variables = {one for one in walk(call.call) if isinstance(one, Name | Call)}
        terms = ":" + table["term"] + ":"
        for variable in variables:
            start = f":{variable.text}"
            levels = terms.str.contains(start, regex=False) & ~terms.str.contains(
                f"{start}:", regex=False
            )
            if levels.sum() > _MOST_PUBLIC or uses_id(variable, self.options["id"]):
                hidden |= levels.to_numpy()
        return table[~hidden]

    @property
    def public_call(self) -> str:
        """The call, without the IDs that it singles out, as in `subset = id != "P12"`."""
        return read_call(self.call).masked(self.call, self.options["id"])

    def __repr__(self) -> str:
        return printed(self, self.call)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    @property
    def _coefficients(self) -> pd.DataFrame:
        if "coefficients" not in self.tables:
            raise InputError("This model has no coefficients.")
        return self["coefficients"]

    @property
    def _names(self) -> list[str]:
        table = self._coefficients
        names = table["level"] + ":" + table["term"] if "level" in table else table["term"]
        return list(names)

    def _model(self, need: str) -> Model:
        if self.live is None:
            raise InputError(
                f"{need} needs the rows of data, which a fit that was loaded, or made in R, does "
                "not hold. Fit it again: pacebridge.fit(fit.call, table)."
            )
        model: Model = self.live.model
        return model

    def _statistic(self, name: str) -> float:
        if (value := self.summary.get(name)) is None:
            raise InputError(f"This model has no {name.upper()}.")
        return float(value)

    def _covariance(self, kind: str | None, cluster: Any) -> Covariance:
        if kind is not None or cluster is not None:
            cluster = self.options["cluster"] if cluster is None else cluster
            return Live(self._model("Another covariance"), kind, cluster).covariance
        if self.live is not None:
            own: Covariance = self.live.covariance
            return own
        table = self._coefficients.dropna(subset="estimate")
        matrix = np.eye(len(table)) / 2
        if len(table) > 1:
            matrix[np.triu_indices(len(table), 1)] = self["correlations"]["correlation"]
        error, df = table["std_error"].to_numpy(), table["df"].to_numpy()
        return Covariance(
            (matrix + matrix.T) * np.outer(error, error), df if len(set(df)) > 1 else df[0]
        )

    def _weights(self, weights: Weights) -> Sequence[float]:
        estimable = list(self.coef.dropna().index)
        if wrong := [name for name in weights if estimable.count(name) != 1]:
            raise InputError(
                f"{wrong[0]!r} is not one of the estimates, which are {name_some(estimable, 12)}."
            )
        return [float(weights.get(name, 0)) for name in estimable]

    def _new_rows(self, new: object) -> pd.DataFrame:
        reading = TableReading(
            **{name: self.options[name] for name in ("missing_value", "letter_case")}
        )
        table, call = read_table(new, reading, "new table"), read_call(self.call)
        used = table.columns if "." in call.names else call.names
        return typed_frame(table, {name: name for name in used if name in table.columns}, new, call)


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level lies between 0 and 1, such as 0.95, and not at {level}.")
