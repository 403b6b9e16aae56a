"""Prints and writes what a command made."""

import sys
from collections.abc import Iterator
from pathlib import Path
from shutil import get_terminal_size

import pandas as pd
from pandas.api.types import is_numeric_dtype

from pacebridge.cli.streams import send
from pacebridge.core.result import Result, show
from pacebridge.io.outputs.atomic import names_folder
from pacebridge.io.outputs.write import csv_text, write_table

_ROWS_SHOWN = 30
_GUTTER = 3
_UNWRAPPED = 10_000  # a number cut to fit the terminal would be a wrong number


def say(line: str) -> None:
    print(line, file=sys.stderr)


def deliver(result: Result, destination: str | Path | None) -> None:
    """The main table to standard output or a file, or all tables to a folder."""
    if destination is None:
        print_table(result.table)
    elif names_folder(destination):
        result.save(destination)
    else:
        write_table(result.table, Path(destination))
    for line in result.remarks():
        say(line)
    if destination is not None:
        say(f"Wrote {destination}")


def print_table(table: pd.DataFrame, most: int = _ROWS_SHOWN) -> None:
    """Formatted on a terminal, and whole, as full-precision CSV, when piped."""
    if not sys.stdout.isatty():
        send(csv_text(table))
        return
    for position, block in enumerate(_blocks(table.head(most), get_terminal_size().columns)):
        if position:
            print()
        _print_formatted(block)
    if len(table) > most:
        say(f"The first {most} of {len(table):,} rows. Pipe the output, or use -o, for all.")


def show_parity(parity: pd.DataFrame) -> None:
    """On standard error: each quantity that has a tolerance or did not agree."""
    from pacebridge.parity.differences import AGREES

    equal = (parity["tolerance"] == 0) & (parity["status"] == AGREES)
    for (stage, packages), rows in parity[~equal].groupby(["stage", "checked_with"], sort=False):
        say(f"\n{stage}, against {packages}")
        shown = rows[["quantity", "difference", "tolerance", "unit", "status"]]
        shown = shown.assign(difference=[float(f"{value:.2g}") for value in shown["difference"]])
        _print_formatted(shown, stderr=True)
    say(f"Columns of labels and counts that are equal: {equal.sum()}.")


def _blocks(table: pd.DataFrame, width: int) -> Iterator[pd.DataFrame]:
    """As R prints a wide table: the columns that fit, then the next, each led by the first."""
    widths = [max(len(show(cell)) for cell in [name, *column]) for name, column in table.items()]
    block = [0]
    for column in range(1, len(widths)):
        if len(block) > 1 and sum(widths[one] + _GUTTER for one in block) + widths[column] > width:
            yield table.iloc[:, block]
            block = [0]
        block.append(column)
    yield table.iloc[:, block]


def _print_formatted(table: pd.DataFrame, stderr: bool = False) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    formatted = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, column in table.items():
        formatted.add_column(
            Text(str(name)), justify="right" if is_numeric_dtype(column) else "left"
        )
    for row in table.itertuples(index=False):
        formatted.add_row(*(Text(show(value)) for value in row))
    Console(stderr=stderr, width=_UNWRAPPED).print(formatted)
