"""The commands of the clock catalogue."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import fill
from typing import Annotated

from cyclopts import App, Parameter

from pacebridge.cli.output import print_table, say
from pacebridge.clocks.adding import adding, chosen_names
from pacebridge.clocks.catalogue import clock_probes, export_clock, list_clocks
from pacebridge.clocks.published import PUBLISHED
from pacebridge.clocks.trained import Scale
from pacebridge.core.counts import counted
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
    print_table(clocks[["clock", "status", "probes", "unit", "measures"]], most=len(clocks))
    print("\n" + _terms_of(PUBLISHED))


def _terms_of(names: Iterable[str]) -> str:
    """A paragraph for the clocks that share a paper and terms."""
    sharing: dict[str, list[str]] = {}
    for about in (PUBLISHED[name].about for name in names if name in PUBLISHED):
        sharing.setdefault(f"{about.citation}. {about.terms}", []).append(str(about.published))
    paragraphs = (f"{', '.join(clocks)}: {text}" for text, clocks in sharing.items())
    return "\n".join(fill(text, 100, subsequent_indent="  ") for text in paragraphs)


@app.command
def add(
    name: list[str],
    /,
    *,
    source: Annotated[str | None, Parameter(name="--from")] = None,
    trained_on: Scale | None = None,
) -> None:
    """Add clocks, so that --clock can name them. The terms of use are shown first.

    Parameters
    ----------
    name
        Names from `pacebridge clocks list`, `all` for every clock that can be downloaded, or a
        name of your own.
    source
        A model's .rda file, a table of weights or a trained clock. In place of a download, a
        copy of the catalogue's file or a mirror's URL.
    trained_on
        The betas that a clock of format version 1 was trained on, where its file does not say.
    """
    with _saying_notes():
        names = chosen_names(name, source)
        if terms := _terms_of(names):
            say(f"Citations and terms of use:\n{terms}")
        for clock in adding(names, source, trained_on):
            size = f"{counted(len(clock.weights), 'scoring probe(s)')}"
            say(f"Added {clock.name}: {size}, checksum {clock.checksum}")
    if not names:
        say("They have all been added already.")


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
