"""A table's columns as a model sees them, in either engine."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.home import user_path
from pacebridge.core.notes import add_note, collect_notes, note
from pacebridge.io.files.table_layout import ROW_NAMES
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table, read_table
from pacebridge.models.column_uses import Uses, find_uses, read_as_used
from pacebridge.models.days import with_days
from pacebridge.models.formula.scope import CONSTANTS, Scope
from pacebridge.models.formula.syntax import Call, is_call, is_syntactic, names_in, walk
from pacebridge.models.model_call import ModelCall


@dataclass(frozen=True)
class FitInput:
    scope: Scope
    columns: Sequence[str]
    """Those that the call uses, as it spells them."""
    source: object
    as_r_reads: bool = False
    """Whether no option changed the reading."""

    def for_r(
        self,
    ) -> dict[str, object]:
        """With the path of an R file, so that R can read that itself."""
        path = user_path(self.source) if isinstance(self.source, str | os.PathLike) else Path()
        is_r = (
            self.as_r_reads and path.suffix.lower() in (".rds", ".rda", ".rdata") and path.is_file()
        )
        return {
            "table": self.scope.table[list(self.columns)],
            "r_file": str(path.absolute()) if is_r else None,
        }


def read_fit_input(
    call: ModelCall, source: object, reading: TableReading, cluster: str | None
) -> FitInput:
    names, needed = ([*one, *filter(None, [cluster])] for one in (call.names, call.needed))
    as_r_reads = not reading.missing_value and reading.letter_case != "ignore"
    leading = call.fitter.leading_columns(call.arguments)
    table = read_table(source, reading)
    own = [name for name in table.columns if name != ROW_NAMES]
    labels = source.index.names if isinstance(source, pd.DataFrame) else ()
    dot = [name for name in own if name not in labels] if "." in names else []
    columns = {name: name for name in [*own[:leading], *dot]}
    for name in names:
        if (found := _column(table, name)) is not None:
            if name != found:
                columns = {name if key == found else key: one for key, one in columns.items()}
            columns[name] = found
        elif name in needed and name not in (*CONSTANTS, "."):
            raise _no_column(table, name)
    by_name = not (leading or dot)  # otherwise the other columns, and their order, would count
    if isinstance(source, pd.DataFrame) and by_name and _can_stay(table, columns, source):
        scope = Scope(source.copy(deep=False))
        for name, values, _ in table.columns_read():
            assert isinstance(values, pd.Series)
            scope.adopt(name, values)
    else:
        scope = Scope(typed_frame(table, columns, source, call, *own[:leading], cluster or ""))
    return FitInput(scope, list(columns), source, as_r_reads)


def _column(table: Table, name: str) -> str | None:
    """Its exact name, or the one that read.csv makes of it: `TNF.a` for `TNF-a`."""
    if name in table.columns:
        return name
    repaired = ((re.sub(r"[^\w.]", ".", column), column) for column in table.columns)
    found = [one for r, one in repaired if name == (r if is_syntactic(r) else f"X{r}")]
    return found[0] if len(found) == 1 and name != "." else None


def _no_column(table: Table, name: str) -> InputError:
    folded = {column.lower(): column for column in table.columns}
    near = [folded[key] for key in get_close_matches(name.lower(), folded)]
    if f"{name}.status" in table.columns:  # a Surv object, which is read as its columns
        near = [f"Surv({', '.join(one for one in table.columns if one.startswith(f'{name}.'))})"]
    return InputError(
        f"There is no column {name!r} in {table.origin}. "
        + (f"Did you mean {name_some(near)}? " if near else "")
        + f"Its columns are {name_some(table.columns, 12)}. In a call, a name with spaces or "
        "signs goes in `backticks`.",
        file=table.origin,
        column=name,
    )


def with_contrasts(columns: Mapping[str, pd.Series], index: pd.Index | None = None) -> pd.DataFrame:
    """One frame, which keeps the factors' own contrasts in `attrs["contrasts"]`."""
    frame = pd.DataFrame({name: one.array for name, one in columns.items()}, index, copy=False)
    own = {
        name: one.attrs["contrasts"] for name, one in columns.items() if "contrasts" in one.attrs
    }
    if own:
        frame.attrs["contrasts"] = own
    return frame


def typed_frame(
    table: Table, columns: Mapping[str, str], source: object, call: ModelCall, *groups: str
) -> pd.DataFrame:
    """`columns` has the table's name for each of ours. A pandas `source` gives its index."""
    index = source.index if isinstance(source, pd.DataFrame) else pd.RangeIndex(len(table))
    groups += tuple(call.grouping)
    uses = find_uses([call.call])
    for name in columns if "." in uses else ():
        uses[name].roles.add("term")
    typed = {
        name: _as_r_has_it(table, column, uses[name], name in groups)
        for name, column in columns.items()
    }
    written = [name for name, column in columns.items() if table.column(column).interpreted]
    if _timed({name: typed[name] for name in written}):  # R would count those in seconds
        return with_days(with_contrasts(typed, index), typed)
    return with_contrasts(typed | _in_seconds(typed, call), index)


def _can_stay(table: Table, columns: Mapping[str, str], frame: pd.DataFrame) -> bool:
    """Whether the frame has these columns under these names, and the reader would change none."""
    return (
        not frame.attrs
        and frame.columns.nlevels == 1
        and all(
            ours == theirs and ours in frame.columns and table.is_plain(ours)
            for ours, theirs in columns.items()
        )
    )


def _as_r_has_it(table: Table, name: str, uses: Uses, is_group: bool) -> pd.Series:
    """A call's conditions and levels spell a text file's labels as they are written there."""
    with collect_notes() as notes:
        column = read_as_used(table, name, uses, is_group)
    if table.column(name).interpreted and table.reading.letter_case != "ignore":
        if column.dtype.kind == "M" and not is_group:
            note.info(f"{name!r} holds dates, which are days. For read.csv's levels, use factor().")
        if isinstance(column.dtype, pd.StringDtype):
            written = table.as_written(name)
            if set(written.dropna().unique()) == {"T", "F"}:
                return (written == "T").astype("boolean").mask(written.isna())
            if written.nunique() > column.nunique():
                note.caution(
                    f"{name!r} has several spellings of one label. They are separate levels, as in "
                    f"R; {opt('letter_case')} ignore merges them."
                )
            return written
    for one in notes:
        add_note(one.kind or "info", one)
    return column


def _timed(columns: Mapping[str, pd.Series]) -> list[str]:
    """The dates that have times of day."""
    dates = ((name, one) for name, one in columns.items() if one.dtype.kind == "M")
    return [name for name, one in dates if (one > one.dt.normalize()).any()]


def _in_seconds(columns: Mapping[str, pd.Series], call: ModelCall) -> dict[str, pd.Series]:
    """R counts a date in days, and a date with a time of day in seconds."""
    dates = {name: one for name, one in columns.items() if one.dtype.kind == "M"}
    timed = _timed(dates)
    if timed and len(timed) < len(dates):
        raise InputError(
            f"{timed[0]!r} has times of day, so R counts it in seconds, and the call's other dates "
            "could be days or seconds. Compute the interval as a column.",
            column=timed[0],
        )
    for node in walk(call.call) if timed else ():
        sides = node.arguments if isinstance(node, Call) and node.function == "-" else ()
        if (
            sum(
                not is_call(one, "as.numeric") and bool({*timed} & {*names_in(one)})
                for one in sides
            )
            > 1
        ):
            raise InputError(
                f"R chooses the unit of {node.text} from the data. For days, write "
                "(as.numeric(end) - as.numeric(start)) / 86400."
            )
    return {name: (dates[name] - pd.Timestamp(0)) / pd.Timedelta(seconds=1) for name in timed}
