"""The `simulate` commands. The names of their files say that the data are simulated."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import pandas as pd
from cyclopts import App, Parameter

from pacebridge.cli.output import say
from pacebridge.clocks.simulate_series import simulate_series
from pacebridge.epm.simulate_epm import simulate_epm
from pacebridge.io.outputs.atomic import atomic_folder
from pacebridge.io.outputs.write import csv_text
from pacebridge.pace.simulate_biomarkers import simulate_biomarkers
from pacebridge.training.simulate_methylation import simulate_methylation

app = App(name="simulate", help="Simulate cohorts with a known truth.")
Folder = Annotated[Path, Parameter(name=["--output", "-o"], help="The folder to write.")]
Seed = Annotated[int, Parameter(help="Seed of the random numbers.")]


@app.command
def epm(
    *,
    output: Folder = Path("simulated-epm"),
    samples: int = 200,
    sites: int = 1000,
    trend: float = 0.5,
    gaps: float = 0,
    seed: Seed = 1,
) -> None:
    """Methylation under the Epigenetic Pacemaker, as in the paper's simulation.

    Parameters
    ----------
    samples
        How many samples.
    sites
        How many sites.
    trend
        The power of age that epigenetic age follows.
    gaps
        The share of the values that are missing.
    """
    made = simulate_epm(samples, sites, trend=trend, gaps=gaps, seed=seed)
    _write(
        output, {"betas": _with_probes(made.betas), "samples": made.samples, "sites": made.sites}
    )


@app.command
def biomarkers(
    *, output: Folder = Path("simulated-biomarkers"), people: int = 1000, seed: Seed = 1
) -> None:
    """Seventeen raw biomarkers over eight exams, with deaths, as in the Framingham design.

    Parameters
    ----------
    people
        How many people.
    """
    made = simulate_biomarkers(people, seed=seed)
    _write(output, {"biomarkers": made.biomarkers, "people": made.people, "panel": made.panel})


@app.command
def methylation(
    *,
    output: Folder = Path("simulated-methylation"),
    people: int = 500,
    probes: int = 2000,
    seed: Seed = 1,
) -> None:
    """Blood methylation that reflects a pace, age, sex and cell mix.

    Parameters
    ----------
    people
        How many people.
    probes
        How many probes. Cohorts with the same number share their biology.
    """
    made = simulate_methylation(people, probes=probes, seed=seed)
    tables = {
        "betas": _with_probes(made.betas),
        "samples": made.samples,
        "fractions": made.fractions,
        "cell_reference": _with_probes(made.cell_reference),
        "probes": made.probes,
    }
    _write(output, tables)


@app.command
def series(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("simulated_series.txt"),
    samples: int = 96,
    faults: bool = False,
    seed: Seed = 1,
) -> None:
    """A GEO series matrix of adult blood, for the clocks horvath, hannum and phenoage.

    Parameters
    ----------
    output
        The file to write.
    samples
        How many samples.
    faults
        Plant a wrong sex, a failed sample and a duplicate, for `qc` to find.
    """
    say(f"Wrote simulated data to {simulate_series(output, samples, faults=faults, seed=seed)}")


def _with_probes(matrix: pd.DataFrame) -> pd.DataFrame:
    return matrix.rename_axis("probe").reset_index()


def _write(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    files = {f"simulated_{name}.csv": table for name, table in tables.items()}
    with atomic_folder(folder, next(iter(files))) as draft:
        for name, table in files.items():
            (draft / name).write_text(csv_text(table), encoding="utf-8", newline="")
    say(f"Wrote simulated data to {folder}: {', '.join(files)}")
