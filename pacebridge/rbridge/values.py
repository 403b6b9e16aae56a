"""Converts between Python's values and R's, without loss. Users' text travels only as data."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from pacebridge.core.named_matrix import NamedMatrix, NamedVector
from pacebridge.rbridge.worker import Packed

_NA_INTEGER = -(2**31)
_NA_REAL_BITS = 0x7FF00000000007A2  # R's NA is one particular NaN


def pack(value: object) -> Packed:
    """Frames, arrays, mappings, dataclasses, sequences, scalars, and anything with `to_r()`."""
    if hasattr(value, "to_r") and not isinstance(value, pd.DataFrame | pd.Series):
        return pack(value.to_r())
    match value:
        case None:
            return "NULL", None, {}
        case NamedMatrix():
            kind, contents, attributes = pack(value.values)
            dimnames: Packed = ("list", [_texts(value.rows), _texts(value.columns)], {})
            return kind, contents, attributes | {"dimnames": dimnames}
        case NamedVector():
            return *pack(value.values)[:2], {"names": _texts(value.names)}
        case pd.DataFrame():
            own = value.attrs.get("contrasts", {})
            columns = [_with_contrasts(_vector(one), own.get(name)) for name, one in value.items()]
            rows = pack(np.arange(1, len(value) + 1))
            names = _texts(value.columns)
            return "list", columns, {"names": names, "row.names": rows, "class": pack("data.frame")}
        case np.ndarray() if value.ndim == 2:
            kind, contents, _ = _vector(pd.Series(value.ravel(order="F"), copy=False))
            return kind, contents, {"dim": pack(value.shape)}
        case Mapping():
            return "list", [pack(item) for item in value.values()], {"names": _texts(value)}
        case pd.Series() | pd.Index() | np.ndarray():
            return _vector(pd.Series(value))
        case list() | tuple():
            if not value:
                return pack(None)  # as c() is
            if all(np.isscalar(item) for item in value):
                return _vector(pd.Series(value))
            return "list", [pack(item) for item in value], {}
        case _ if is_dataclass(value):
            return pack({field.name: getattr(value, field.name) for field in fields(value)})
    return _vector(pd.Series([value]))


def _with_contrasts(column: Packed, contrasts: str | pd.DataFrame | None) -> Packed:
    kind, contents, attributes = column
    if contrasts is None or "levels" not in attributes:
        return column
    if isinstance(contrasts, str):
        return kind, contents, attributes | {"contrasts": pack(contrasts)}
    matrix = NamedMatrix(contrasts.to_numpy(float), contrasts.index, contrasts.columns)
    return kind, contents, attributes | {"contrasts": pack(matrix)}


def _texts(values: Iterable[object]) -> Packed:
    return "character", [str(value) for value in values], {}


def _vector(values: pd.Series) -> Packed:
    if isinstance(values.dtype, pd.CategoricalDtype):
        _, codes, _ = _vector((values.cat.codes.astype("Int32") + 1).mask(values.isna()))
        classes = pack(["ordered"] * bool(values.cat.ordered) + ["factor"])
        return "integer", codes, {"levels": _texts(values.cat.categories), "class": classes}
    kind = values.dtype.kind
    if kind == "M":
        _, days, _ = _vector((values - pd.Timestamp(0)) / pd.Timedelta(days=1))
        return "double", days, {"class": pack("Date")}
    if kind == "b" or (kind in "iu" and not (values.abs() >= 2**31).any()):
        integers = values.astype("Int32").to_numpy(np.int32, na_value=_NA_INTEGER)
        return "logical" if kind == "b" else "integer", integers.tobytes(), {}
    if kind in "iuf":
        numbers = values.to_numpy(np.float64, na_value=np.nan, copy=True)
        numbers.view(np.uint64)[np.isnan(numbers)] = _NA_REAL_BITS
        return "double", numbers.tobytes(), {}
    return "character", values.astype("str").astype(object).where(values.notna(), None).tolist(), {}


def unpack(packed: Packed) -> Any:
    """A data frame becomes a frame, a named list a dict, and a vector a Series."""
    kind, contents, attributes = packed
    if kind == "NULL":
        return None
    if kind != "list":
        return _series(packed)
    items = [unpack(item) for item in contents]
    if "names" not in attributes:
        return items if items else {}
    named = dict(zip(attributes["names"][1], items, strict=True))
    is_frame = "class" in attributes and "data.frame" in attributes["class"][1]
    return pd.DataFrame(named) if is_frame else named


def _series(packed: Packed) -> pd.Series:
    kind, contents, attributes = packed
    if kind == "character":
        return pd.Series(contents, dtype="str")
    if kind == "double":
        numbers = np.frombuffer(contents, np.float64)
        return pd.Series(np.where(np.isnan(numbers), np.nan, numbers))
    integers = pd.Series(np.frombuffer(contents, np.int32), dtype=np.int64)
    gaps = integers == _NA_INTEGER
    if "levels" in attributes:
        return integers.map(dict(enumerate(attributes["levels"][1], start=1))).astype("str")
    if kind == "logical":
        return (integers == 1).astype("boolean").mask(gaps) if gaps.any() else integers == 1
    return integers.mask(gaps) if gaps.any() else integers
