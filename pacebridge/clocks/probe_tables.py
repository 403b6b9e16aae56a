"""Users' tables that have a row for each probe."""

import re

import pandas as pd

from pacebridge.core.errors import InputError, name_some
from pacebridge.io.betas import cut_suffix
from pacebridge.io.betas.probes import is_probe
from pacebridge.io.betas.scales import RANGES
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table, read_table


def probe_column(table: Table) -> str:
    """The column with Illumina's IDs, or else the first."""
    for heading in table.columns[:2]:
        if is_probe(heading) or heading.strip("()").lower() == "intercept":
            raise InputError(
                f"{table.origin} has {heading!r} as a heading. It needs a row for each probe, "
                "below a header that names every column, such as probe,weight."
            )
    for column in table.columns:
        if any(map(is_probe, table.as_written(column).head(20).dropna())):
            return column
    return table.columns[0]


def read_fill(source: object, reading: TableReading) -> "pd.Series[float]":
    """Reference betas by probe, from a table with one column of them. Suffixes are cut."""
    if isinstance(source, pd.Series):
        source = source.to_frame("fill")
    table = read_table(source, reading, "table of fill values")
    id_column = probe_column(table)
    others = [column for column in table.columns if column != id_column]
    named = [one for one in others if re.fullmatch(r"(?i)fill|mean|median|reference|beta", one)]
    if len(named or others) != 1:
        raise InputError(
            f"{table.origin} has the columns {name_some(table.columns, 12)}. Fill values need a "
            "column of probe IDs, and one column of betas, called `fill`."
        )
    betas = table.numbers((named or others)[0])
    if (outside := betas.notna() & ~betas.between(*RANGES["beta"])).any():
        cause = f"{betas[outside].iloc[0]:g} is not a beta. Give fill values between 0 and 1."
        raise table.refusal(int(outside.argmax()), betas.name, cause)
    stems = pd.Index(table.ids(id_column, unique=True).map(cut_suffix))
    return betas.set_axis(stems).dropna().groupby(level=0, sort=False).mean()
