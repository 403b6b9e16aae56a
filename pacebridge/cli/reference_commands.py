"""The commands of the cell references and the gold standard."""

from typing import Annotated

from cyclopts import App, Parameter

from pacebridge.cli.output import print_table, say
from pacebridge.clocks.named_references import REFERENCES, add_reference, list_references

app = App(name="references", help="List and add cell references and the gold standard.")


@app.command(name="list")
def show() -> None:
    """List the references that go by a name."""
    print_table(list_references().drop(columns="citation"))


@app.command
def add(name: str, /, *, source: Annotated[str | None, Parameter(name="--from")] = None) -> None:
    """Download a reference, so that it can be named. The terms of use are shown first.

    Parameters
    ----------
    name
        A name from `pacebridge references list`.
    source
        In place of the download, a copy of its file or a mirror's URL.
    """
    if name in REFERENCES:
        say(f"{REFERENCES[name].citation}. Terms of use: {REFERENCES[name].terms}")
    add_reference(name, source)
    say(f"Added {name}.")
