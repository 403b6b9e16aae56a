"""The tree that rdata parses from an R file, as plain Python values.

rdata's own conversion drops the names of character vectors and the variables of unhashed
environments, merges columns of one name, and fails on some functions.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd
from rdata.parser import (
    DEFAULT_ALTREP_MAP,
    CharFlags,
    RObject,
    RObjectInfo,
    RObjectType,
    parse_data,
)

_NUMBERS = {RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.CPLX}


def parse(content: bytes, workspace: bool) -> object:
    """The value in a decompressed file; for a workspace, a dict of them."""
    parsed = parse_data(
        content,
        extension=".rda" if workspace else ".rds",
        altrep_constructor_dict={**DEFAULT_ALTREP_MAP, b"deferred_string": _deferred_text},
    )
    return _Converter(parsed.extra.encoding or "utf-8").value(parsed.object)


def _deferred_text(state: RObject) -> tuple[RObjectInfo, object]:
    """Numbers that R has yet to turn into text. rdata would write the integer 100000 as 1e+05."""
    info, texts = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
    if state.value[0].info.type is RObjectType.INT:
        for text, number in zip(texts, state.value[0].value, strict=True):
            text.value = b"%d" % number
    return info, texts


class _Converter:
    def __init__(self, encoding: str) -> None:
        self._encoding = "utf-8" if encoding.startswith(("ANSI", "ASCII", "US-")) else encoding
        self._environments: dict[int, dict[str, object]] = {}

    def value(self, node: RObject) -> object:
        node = node.referenced_object or node
        kind = node.info.type
        if kind is RObjectType.LIST:
            return dict(self._pairs(node))
        if kind is RObjectType.ENV:
            return self._environment(node)
        if kind is RObjectType.S4:
            return dict(self._pairs(node.attributes))
        if kind is RObjectType.VEC:
            return _list([self.value(item) for item in node.value], self._attributes(node))
        if kind is RObjectType.STR:
            texts = np.array([self._text(item) for item in node.value], dtype=object)
            return _vector(texts, self._attributes(node))
        if kind in _NUMBERS:
            return _numbers(node.value, self._attributes(node))
        return None

    def _attributes(self, node: RObject) -> dict[str, object]:
        return dict(self._pairs(node.attributes))

    def _pairs(self, node: RObject | None) -> Iterator[tuple[str, object]]:
        while node is not None and node.info.type is RObjectType.LIST:
            if node.tag is not None:
                symbol = node.tag.referenced_object or node.tag
                yield self._text(symbol.value) or "", self.value(node.value[0])
            node = node.value[1]

    def _environment(self, node: RObject) -> dict[str, object]:
        # An environment may hold itself, so it is registered before it is filled.
        if id(node) not in self._environments:
            variables = self._environments[id(node)] = {}
            for chain in [node.value.frame, *(node.value.hash_table.value or [])]:
                variables.update(self._pairs(chain))
        return self._environments[id(node)]

    def _text(self, node: RObject) -> str | None:
        if node.value is None:
            return None
        if node.info.gp & CharFlags.LATIN1:
            return str(node.value, "latin-1")
        return str(node.value, "utf-8" if node.info.gp & CharFlags.UTF8 else self._encoding)


def _labels(names: object) -> "pd.Index[str] | None":
    return pd.Index(names, dtype="str") if isinstance(names, np.ndarray | pd.Series) else None


def _list(items: list[object], attributes: dict[str, object]) -> object:
    names, classes = _labels(attributes.get("names")), _labels(attributes.get("class"))
    if names is None:
        return items
    if classes is not None and "POSIXlt" in classes:
        return _clock_times(items)
    if classes is None or "data.frame" not in classes:
        return dict(zip(_distinct(names), items, strict=True))
    columns = [column for pair in zip(names, items, strict=True) for column in _columns(*pair)]
    frame = pd.DataFrame({at: values for at, (_, values) in enumerate(columns)})
    frame = frame.set_axis(pd.Index([name for name, _ in columns], dtype="str"), axis="columns")
    rows = np.asarray(attributes["row.names"])
    automatic = rows.dtype.kind == "f"  # R stores 1 to n as NA and -n.
    return frame if automatic else frame.set_axis(pd.Index(rows))


def _distinct(names: "pd.Index[str]") -> Iterator[str]:
    """R lets a list's names be blank or repeat, and no element may be lost by that."""
    seen: Counter[str] = Counter()
    for position, name in enumerate(names.fillna(""), 1):
        seen[name] += 1
        yield f"[[{position}]]" if not name else name + f" ({seen[name]})" * (seen[name] > 1)


def _clock_times(fields: list[object]) -> np.ndarray:
    """What `strptime` makes: a vector for each unit, with months from 0 and years from 1900."""
    units = ["second", "minute", "hour", "day", "month", "year"]
    times = pd.DataFrame(dict(zip(units, map(np.asarray, fields), strict=False)))
    times = times.assign(month=times["month"] + 1, year=times["year"] + 1900)
    return pd.to_datetime(times, errors="coerce").to_numpy()


def _columns(name: str, item: object) -> Iterator[tuple[str, object]]:
    """A column that is itself a matrix, as `scale` and `Surv` make, is named as by `write.csv`."""
    if isinstance(item, dict):
        item = list(item.values())
    if not isinstance(item, pd.DataFrame):
        yield name, item.array if isinstance(item, pd.Series) else item
        return
    for inner, values in item.items():
        suffix = inner + 1 if isinstance(inner, int) else inner
        yield name if item.shape[1] == 1 else f"{name}.{suffix}", values.array


def _numbers(values: np.ndarray, attributes: dict[str, object]) -> object:
    classes = _labels(attributes.get("class"))
    if classes is not None and "integer64" in classes:  # bit64 keeps them in doubles' bits
        integers = np.asarray(values).view(np.int64)
        return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
    if np.ma.is_masked(values):
        if values.dtype == bool and attributes.keys().isdisjoint({"dim", "names"}):
            return pd.arrays.BooleanArray(np.asarray(values), np.ma.getmaskarray(values))
        values = np.ma.filled(values.astype(np.float64), np.nan)
    return _vector(np.asarray(values), attributes)


def _vector(values: np.ndarray, attributes: dict[str, object]) -> object:
    levels, classes = _labels(attributes.get("levels")), _labels(attributes.get("class"))
    if levels is not None:
        codes = np.nan_to_num(values).astype(np.intp) - 1
        # addNA() makes a level of NA, which pandas has only as a gap.
        return pd.Categorical(levels, levels.dropna()).take(codes, allow_fill=True)
    if classes is not None and classes.isin(["Date", "POSIXct"]).any():
        return pd.to_datetime(values, unit="D" if "Date" in classes else "s").to_numpy()
    shape = attributes.get("dim")
    if isinstance(shape, np.ndarray) and len(shape) > 1:
        values = values.reshape(shape, order="F")
    names = attributes.get("dimnames")
    listed = list(names.values()) if isinstance(names, dict) else names
    sides = [*map(_labels, listed if isinstance(listed, list) else [attributes.get("names"), None])]
    if values.ndim == 2:
        return pd.DataFrame(values, index=sides[0], columns=sides[-1], copy=False)
    return pd.Series(values, sides[0]) if values.ndim == 1 and sides[0] is not None else values
