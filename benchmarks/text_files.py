"""Times whole commands on simulated CSV files, beside data.table's fread reading the same file."""

from timing import is_quick

import numpy as np
import pandas as pd
import polars as pl
from arrays import FOLDER, betas_file, sheet_file, simulate_betas, simulate_sheet
from commands import PACEBRIDGE, measure_command, measure_fread
from timed_clocks import NAME, choose_clock, home_with

import pacebridge
from pacebridge.clocks.blood_medians import blood_medians


def at_full_precision(betas):
    """The betas with noise in their further digits, and their file as pandas would write it."""
    betas = betas * (1 - 1e-6 * np.random.default_rng(0).random(betas.shape))
    path = FOLDER / f"betas_{len(betas)}_{betas.shape[1]}_17_digits.csv"
    if not path.exists():
        draft = path.with_suffix(".partial")
        pl.from_pandas(betas.rename_axis("probe").reset_index()).write_csv(draft)
        draft.rename(path)
    return betas, path


def row(task, betas, digits, path, ours):
    theirs = measure_fread(path)
    print(
        f"| {task} | {len(betas):,} × {betas.shape[1]:,} | {digits} | {ours.seconds:.2f} "
        f"| {theirs.seconds:.2f} | {ours.seconds / theirs.seconds:.2f} | {ours.megabytes:,.0f} "
        f"| {theirs.megabytes:,.0f} |",
        flush=True,
    )


def time_scoring(clock, described, samples, folder, environment):
    """The scores must be those of the numbers that the file was written from."""
    probes = clock.background.index
    short = simulate_betas(samples, probes)
    files = {6: (short, betas_file("csv", samples, probes)), 17: at_full_precision(short)}
    for digits, (betas, path) in files.items():
        output = folder / f"scores_{digits}"
        command = [PACEBRIDGE, "score", path, "--clock", NAME, "--output", output]
        ours = measure_command(*command, environment=environment)
        expected = pacebridge.score(betas, clock=clock).table["score"]
        found = pacebridge.load(output).table["score"]
        np.testing.assert_allclose(found, expected, rtol=1e-12, equal_nan=False)
        row(f"`score`, {described}", betas, digits, path, ours)


def time_epm(samples, probes, folder):
    """The sites must be those that pandas finds to follow age most closely."""
    path, output = betas_file("csv", samples, probes), folder / "epm"
    sheet = sheet_file(samples)
    ours = measure_command(PACEBRIDGE, "epm", path, sheet, "--age", "age", "--output", output)
    betas, ages = simulate_betas(samples, probes), simulate_sheet(samples)["age"].to_numpy()
    ages = betas * 0 + ages
    x, y = (one.sub(one.mean(axis=1), axis=0) for one in (betas, ages))
    closeness = (x * y).sum(axis=1) ** 2 / (x**2).sum(axis=1) / (y**2).sum(axis=1)
    found = pacebridge.load(output)["sites"]["probe"]
    pd.testing.assert_index_equal(
        pd.Index(found), closeness.nlargest(1000).index, check_names=False, check_order=False
    )
    row("`epm`", betas, 6, path, ours)


def main():
    quick, (clock, described) = is_quick(__doc__), choose_clock()
    print("| Task | Size | Digits | Ours, s | `fread`, s | Ratio | Our peak, MB | R's, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with home_with(clock) as (folder, environment):
        time_scoring(clock, described, 20 if quick else 2000, folder, environment)
        time_epm(200, blood_medians().index[:10_000] if quick else None, folder)


if __name__ == "__main__":
    main()
