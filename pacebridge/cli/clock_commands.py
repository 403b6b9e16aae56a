"""The commands of the clock catalogue."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import fill
from typing import Annotated

from cyclopts import App, Parameter

from pacebridge.cli.output import print_table, say
from pacebridge.clocks.adding import add_clock
from pacebridge.clocks.catalogue import clock_probes, export_clock, list_clocks
from pacebridge.clocks.published import PUBLISHED
from pacebridge.core.notes import collect_notes
from pacebridge.io.outputs.atomic import check_destination
from pacebridge.io.outputs.write import write_table

app = App(name="clocks", help="List, add and export clocks.")
_OUTPUT = Parameter(name=["--output", "-o"])


@contextmanager
def _saying_notes() -> Iterator[None]:
    with collect_notes() as notes:
        yield
    for note in notes:
        say(f"Note: {note}")


@app.command(name="list")
def show() -> None:
    """List the clocks that go by a name, with their terms of use."""
    clocks = list_clocks()
    if not sys.stdout.isatty():
        print_table(clocks)
        return
    print_table(clocks[["clock", "status", "probes"]], most=len(clocks))
    for name, about in PUBLISHED.items():
        print("\n" + fill(f"{name}: {about.citation}. {about.terms}", 88, subsequent_indent="  "))


@app.command
def add(name: str, /, *, source: Annotated[str | None, Parameter(name="--from")] = None) -> None:
    """Add a clock, so that --clock can name it.

    Parameters
    ----------
    name
        dunedinpace, framinghampace, framinghampace-ridge, or a name of your own.
    source
        A model's .rda file, a table of weights or a trained clock. For dunedinpace it is the
        authors' file or a mirror's URL, and by default their repository.
    """
    if about := PUBLISHED.get(name.lower()):
        say(f"Terms of use: {about.terms}\nCitation: {about.citation}")
    with _saying_notes():
        clock = add_clock(name, source)
    say(f"Added {clock.name}: {len(clock.weights):,} scoring probes, checksum {clock.checksum}")


@app.command
def probes(
    clock: list[str],
    /,
    *,
    scoring_only: Annotated[bool, Parameter(negative=())] = False,
    output: Annotated[Path | None, _OUTPUT] = None,
) -> None:
    """List the probes that clocks read, with their weights.

    Parameters
    ----------
    clock
        Names or paths, as for score.
    scoring_only
        Leave out the background. A matrix cut to these probes cannot be normalised.
    output
        A .csv, .tsv, .parquet, .xlsx or .rds file to write.
    """
    table = clock_probes(clock, scoring_only)
    if output is None:
        print_table(table)
        return
    check_destination(output, clock)
    write_table(table, output)
    say(f"Wrote {output}")


@app.command
def export(
    clock: str,
    /,
    *,
    output: Annotated[Path, _OUTPUT],
    as_published: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Write a clock for R, in the layout of the FraminghamPACE package. It needs no R.

    Parameters
    ----------
    clock
        A trained clock's folder, or any other clock without a transform, age or sex.
    output
        The .rda file to write. Its one object is named after it.
    as_published
        Give a clock that was trained on raw betas a background, so that the authors' R code
        normalises them. That can ruin its scores.
    """
    with _saying_notes():
        export_clock(clock, output, as_published)
    say(f"Wrote {output}")
