"""The commands for whole studies."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pacebridge.cli.output import print_table, say, show_parity
from pacebridge.cli.stage_commands import StrictFlag

StudyFile = Annotated[Path, Parameter(help="The study file.")]
Results = Annotated[
    Path | None,
    Parameter(name=["--output", "-o"], help="The results' folder; NAME-results beside NAME.toml."),
]


def demo(
    *,
    output: Annotated[
        Path, Parameter(name=["--output", "-o"], help="The folder to write to.")
    ] = Path("pacebridge-demo"),
) -> None:
    """Run the bundled studies and write a report, offline and without R.

    The study files and their data stay in the folder, to edit and to run again.
    """
    from pacebridge.study.examples import run_demo

    page = run_demo(output, tell=say)
    say(f"\nOpen {page}\nTo check a study against R: pacebridge verify {output / 'pbcseq.toml'}")


def init(file: StudyFile = Path("study.toml"), /) -> None:
    """Write a short, commented study file to fill in."""
    from pacebridge.study.examples import init_study

    path = init_study(file)
    say(f"Wrote {path}. Fill it in, and then: pacebridge run {path}")


def run(file: StudyFile, /, *, output: Results = None) -> None:
    """Run a study file, and write its report. Steps that have not changed are skipped."""
    from pacebridge.study.runner import run_study

    run_study(file, output, tell=say)


def report(
    folder: Annotated[Path, Parameter(help="A folder that run, demo or a stage's -o wrote.")],
    /,
    *,
    include_ids: Annotated[
        bool, Parameter(help="Also put in the tables that name participants.", negative=())
    ] = False,
    all_figures: Annotated[
        bool, Parameter(help="Draw every figure of a study with very many models.", negative=())
    ] = False,
) -> None:
    """Write saved results as one HTML page, report.html, with its figures beside it."""
    from pacebridge.study.saved_study import write_report

    say(f"Wrote {write_report(folder, include_ids, all_figures)}")


def verify(file: StudyFile, /, *, output: Results = None, strict: StrictFlag = False) -> None:
    """Run each step of a study in both engines, on the same inputs, and compare them.

    The results are saved as by run, and the report gains the table of differences.
    """
    from pacebridge.parity.differences import verdict
    from pacebridge.parity.verify import ParityError, insist
    from pacebridge.study.runner import verify_study

    try:
        parity = verify_study(file, output, tell=say)
    except ParityError as error:
        parity = error.parity
    by_step = parity.assign(stage=parity["step"])
    show_parity(by_step)
    insist(by_step.assign(quantity=parity["step"] + " " + parity["quantity"]), strict)
    say(verdict(parity))


def compare(
    ours: Annotated[Path, Parameter(help="A table, a saved result or a study's results.")],
    theirs: Annotated[
        Path, Parameter(help="A table, a fitted model that R saved, or a folder of tables.")
    ],
    /,
    *,
    table: Annotated[
        str | None, Parameter(help="Which of our tables; by default the one most like theirs.")
    ] = None,
    key: Annotated[
        list[str] | None, Parameter(help="A column to match rows by; found by default.")
    ] = None,
    rename: Annotated[
        list[str] | None, Parameter(help="Another spelling of a column, as THEIRS=OURS.")
    ] = None,
    tolerance: Annotated[
        float | None,
        Parameter(help="The largest relative difference; by default the stage's own, or 1e-6."),
    ] = None,
    shared_rows: Annotated[
        bool, Parameter(help="Count rows on one side only as not checked.", negative=())
    ] = False,
    strict: Annotated[
        bool, Parameter(help="Fail if anything is not checked.", negative=())
    ] = False,
) -> None:
    """Check our table against your own R output, matching rows by key. Exit 1 if they differ."""
    from pacebridge.parity import compare

    comparison = compare.compare(
        ours,
        theirs,
        table=table,
        key=key or (),
        rename=rename or (),
        tolerance=tolerance,
        shared_rows=shared_rows,
    )
    print_table(comparison.columns.drop(columns="reason"))
    for line in comparison.remarks():
        say(line)
    comparison.insist(strict)
    say(comparison.verdict())


def export_r(
    file: StudyFile,
    /,
    *,
    output: Annotated[
        Path | None,
        Parameter(name=["--output", "-o"], help="The project's folder; NAME-r beside NAME.toml."),
    ] = None,
    results: Annotated[
        Path | None, Parameter(help="The study's results, if they are not in NAME-results.")
    ] = None,
    all_tables: Annotated[
        bool,
        Parameter(help="Run regressions by the stages' longer scripts, which give every table."),
    ] = False,
) -> None:
    """Write a study as a plain R project, which reproduces it with no Python.

    The study is first brought up to date, as by run. The project holds participants' data.
    """
    from pacebridge.study import export

    folder = export.export_r(file, output, results=results, all_tables=all_tables, tell=say)
    say(f"Wrote {folder}. Run it with: Rscript {folder / 'run.R'}")
