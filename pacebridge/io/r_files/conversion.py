"""R's values as pandas and numpy objects that mean the same."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pacebridge.io.r_files.unserialize import NA_INTEGER, RValue, check_held

_VECTORS = ("logical", "integer", "double", "complex", "raw", "character")
_NO_TIME = np.iinfo(np.int64).min


class Columns(NamedTuple):
    """A data frame or a matrix, whose columns are not yet converted."""

    rows: "pd.Index[Any]"
    """A RangeIndex if they have no names, as `names` is too."""
    names: "pd.Index[Any]"
    column: Callable[[int], RValue]
    matrix: RValue | None = None
    """The whole, if it is a plain matrix of doubles, whose columns can be read in runs."""

    def frame(self, positions: list[int] | None = None) -> pd.DataFrame:
        chosen = range(len(self.names)) if positions is None else positions
        values = {at: self.column(at) for at in chosen}
        columns = {at: as_column(value) for at, value in values.items()}
        frame = pd.DataFrame(columns, pd.RangeIndex(len(self.rows)))
        frame.index, frame.columns = self.rows, self.names[chosen]
        for at in chosen:
            for key, meaning in _meanings(values[at], columns[at]).items():
                frame.attrs.setdefault(key, {})[self.names[at]] = meaning
        return frame


def is_frame(value: RValue) -> bool:
    return "data.frame" in value.texts("class")


def is_matrix(value: RValue) -> bool:
    packed = {"dgCMatrix", "dgeMatrix"} & {*value.texts("class")}
    return bool(packed) or (value.kind in _VECTORS and len(value["dim"].contents) == 2)


def vector_names(value: RValue) -> list[str]:
    """Those of a plain vector, or of the one-way array that `tapply` returns."""
    sides = value["dimnames"].contents
    names = sides[0].contents if len(sides) == 1 else value.texts("names")
    return list(names) if value.kind in _VECTORS else []


def as_columns(value: RValue) -> Columns:
    if not is_frame(value):
        return _matrix_columns(value)
    names: list[str] = []
    values: list[RValue] = []
    for name, column in zip(value.texts("names"), value.contents, strict=True):
        # A column that is itself a table, as `scale` and `Surv` make, is named as by `write.csv`.
        if is_frame(column) or is_matrix(column):
            _, inner, part, _ = as_columns(column)
            names += [name] if len(inner) == 1 else [f"{name}.{one}" for one in from_one(inner)]
            values += map(part, range(len(inner)))
        else:
            names.append(name)
            values.append(column)
    rows = pd.Index(_plain(value.attributes["row.names"]))
    if rows.empty or rows.dtype.kind == "f":  # R stores 1 to n as NA and n or -n.
        rows = pd.RangeIndex(int(abs(rows[-1])) if len(rows) else 0)
    if any(one.kind in _VECTORS and len(one.contents) != len(rows) for one in values):
        raise ValueError("a data frame has columns of unequal length")
    return Columns(rows, pd.Index(names, dtype="str"), values.__getitem__)


def from_one(names: "pd.Index[Any]") -> "pd.Index[Any]":
    """Where there are no names, R counts from 1."""
    return names + 1 if isinstance(names, pd.RangeIndex) else names


def _matrix_columns(matrix: RValue) -> Columns:
    if matrix.kind == "S4":
        matrix = _dense(matrix)
    height, width = shape = np.asarray(matrix["dim"].contents).tolist()
    sides = [side.contents for side in matrix["dimnames"].contents] or [(), ()]
    rows, names = (
        pd.Index(side, dtype="str") if side else pd.RangeIndex(length)
        for side, length in zip(sides, shape, strict=True)
    )
    if [len(rows), len(names)] != shape or height * width != len(matrix.contents):
        raise ValueError("a matrix does not fit its dimensions")
    check_held(256 * width, "columns")
    kept = {name: one for name, one in matrix.attributes.items() if name in ("class", "levels")}

    def column(at: int) -> RValue:
        return RValue(matrix.kind, matrix.contents[at * height : (at + 1) * height], kept)

    return Columns(rows, names, column, matrix if matrix.kind == "double" and not kept else None)


def _dense(matrix: RValue) -> RValue:
    """A matrix of the package Matrix, as glmnet's coefficients are."""
    values, (height, width) = matrix["x"].contents, np.asarray(matrix["Dim"].contents).tolist()
    if "p" in matrix.attributes:
        check_held(8 * height * width, "a sparse matrix made dense")
        rows, starts = np.asarray(matrix["i"].contents), np.asarray(matrix["p"].contents)
        columns = np.searchsorted(starts, np.arange(len(rows)), "right") - 1
        values = np.zeros(height * width)
        values[columns * height + rows] = np.asarray(matrix["x"].contents)
    return RValue("double", values, {"dim": matrix["Dim"], "dimnames": matrix["Dimnames"]})


def as_column(value: RValue) -> Any:
    classes = value.texts("class")
    if "POSIXlt" in classes:
        # What `strptime` makes: a vector for each unit, with months from 0 and years from 1900.
        units = ["second", "minute", "hour", "day", "month", "year"]
        times = pd.DataFrame(dict(zip(units, map(_plain, value.contents), strict=False)))
        times = times.assign(month=times["month"] + 1, year=times["year"] + 1900)
        return pd.to_datetime(times, errors="coerce").to_numpy()
    if value.kind == "list":
        return np.fromiter((_cell(item) for item in value.contents), object)
    if value.kind not in _VECTORS:
        raise ValueError(f"a column is of the class {' '.join(classes) or value.kind}")
    if "integer64" in classes:  # bit64 keeps them in doubles' bits
        integers = np.array(value.contents).view(np.int64)
        return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
    values = _plain(value)
    if "factor" in classes:
        levels = pd.Index(value.texts("levels"), dtype="str")
        levels = levels.fillna("<NA>" if "NA" in levels else "NA")
        factor = pd.Categorical(levels, levels.unique(), ordered="ordered" in classes)
        return factor.take(np.nan_to_num(values).astype(np.intp) - 1, allow_fill=True)
    if value.kind == "character":
        return pd.array(values, dtype="str")
    if "Date" in classes or "POSIXct" in classes:
        microseconds = np.round(values * (86400e6 if "Date" in classes else 1e6))
        known = np.abs(microseconds) < 2**63
        return np.where(known, microseconds, _NO_TIME).astype(np.int64).view("datetime64[us]")
    is_gapped = value.kind == "logical" and values.dtype != bool
    return pd.array(values, dtype="boolean") if is_gapped else values


def _cell(item: RValue) -> object:
    """An element of a list column, which is of use only if it is one value."""
    return as_column(item)[0] if item.kind in _VECTORS and len(item.contents) == 1 else None


def _plain(vector: RValue) -> np.ndarray[Any, Any]:
    values = np.asarray(vector.contents, object if vector.kind == "character" else None)
    if vector.kind == "double":  # R's NA is a signalling NaN, which numpy warns of.
        return np.where(np.isnan(values), np.nan, values)
    if vector.kind not in ("logical", "integer"):
        return values
    missing = values == NA_INTEGER
    values = values.astype(bool if vector.kind == "logical" else np.int64)
    return np.where(missing, np.nan, values) if missing.any() else values


def _meanings(value: RValue, column: Any) -> dict[str, object]:
    """A factor's contrasts, and the value labels and missing values that haven keeps."""
    found: dict[str, object] = {}
    if is_matrix(value["contrasts"]):
        contrasts = as_columns(value["contrasts"]).frame()
        found["contrasts"] = contrasts.set_axis(column.categories).set_axis(
            from_one(contrasts.columns), axis="columns"
        )
    elif value.texts("contrasts"):
        found["contrasts"] = value.texts("contrasts")[0]
    if names := vector_names(value["labels"]):
        pairs = zip(_plain(value["labels"]).tolist(), names, strict=True)
        found["labels"] = {code: name for code, name in pairs if not pd.isna(code)}
    codes, bounds = (_plain(value[name]).tolist() for name in ("na_values", "na_range"))
    if codes or bounds:
        found["missing"] = (codes, tuple(bounds) or None)
    return found


def elements(value: RValue) -> dict[str, RValue]:
    """R lets a list's names be blank or repeat, and no element may be lost by that."""
    found, seen = {}, Counter[str]()
    names = value.texts("names") or [""] * len(value.contents)
    for position, (name, item) in enumerate(zip(names, value.contents, strict=True), 1):
        seen[name] += 1
        found[name + f" ({seen[name]})" * (seen[name] > 1) if name else f"[[{position}]]"] = item
    return found


def as_python(value: RValue, converted: dict[RValue, Any]) -> object:
    """`converted` keeps the lists so far, since an environment may hold itself."""
    if value in converted:
        return converted[value]
    if is_frame(value) or is_matrix(value):
        return as_columns(value).frame()
    if value.kind in _VECTORS or "POSIXlt" in value.texts("class"):
        values = _plain(value) if value.kind == "character" else as_column(value)
        if len(value["dim"].contents) > 2:
            return np.reshape(values, _plain(value["dim"]), order="F")
        names = vector_names(value)
        return pd.Series(values, pd.Index(names, dtype="str")) if names else values
    if value.kind == "list" and not value.texts("names"):
        return [as_python(item, converted) for item in value.contents]
    if value.kind not in ("list", "S4"):
        return None
    named = converted[value] = dict[str, object]()
    for name, item in (value.attributes if value.kind == "S4" else elements(value)).items():
        named[name] = as_python(item, converted)
    return named
