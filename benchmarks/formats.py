"""Times the command `score` on one simulated array in each format, beside what only reads it.

The full run keeps 2.6 GB of files; see arrays.py.
"""

from timing import is_quick

import os
import sys

from arrays import betas_file
from commands import PACEBRIDGE, measure_command, measure_fread, measure_rscript
from timed_clocks import NAME, choose_clock, home_with

from pacebridge.clocks.blood_medians import blood_medians

READ_RDS = "x <- readRDS(commandArgs(TRUE))"


def score(path, folder, environment, runs):
    """The command's timing, with what it wrote as the answer."""
    scores = folder / f"{path.name}.scores.csv"
    command = [PACEBRIDGE, "score", path, "--clock", NAME, "-o", scores]
    timing = measure_command(*command, runs=runs, environment=environment)
    return timing._replace(answer=scores.read_bytes())


def row(form, size, ours, peer, theirs):
    ratio = ours.seconds / theirs.seconds
    print(
        f"| {form} | {size} | {ours.seconds:.2f} | {peer} | {theirs.seconds:.2f} "
        f"| {ratio:.2f} | {ours.megabytes:,.0f} | {theirs.megabytes:,.0f} |",
        flush=True,
    )


if __name__ == "__main__":
    quick = is_quick(__doc__)
    clock, described = choose_clock()
    samples, probes, runs = (20, clock.probes, 1) if quick else (200, None, 3)
    files = {end: betas_file(end, samples, probes) for end in ("csv", "csv.gz", "parquet", "rds")}
    size = f"{len(blood_medians() if probes is None else probes):,} × {samples}"
    print("| Format | Size | Ours, s | Peer | Peer, s | Ours ÷ peer | Our peak, MB | Peer's, MB |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    with home_with(clock) as home:
        from_csv = score(files["csv"], *home, runs)
        row("CSV", size, from_csv, "`fread` alone", measure_fread(files["csv"], runs))
        peers = {
            "rds": ("`readRDS` alone", lambda path: measure_rscript(READ_RDS, path, runs=runs)),
            "csv.gz": ("`gzip -dc`", lambda path: measure_command("gzip", "-dc", path, runs=runs)),
            "parquet": ("Ours from CSV", lambda _: from_csv),
        }
        for end, (peer, measure_peer) in peers.items():
            ours = score(files[end], *home, runs)
            if ours.answer != from_csv.answer:
                sys.exit(f"The scores from .{end} differ from those from CSV.")
            row(f"`.{end}`", size, ours, peer, measure_peer(files[end]))
    print(f"\nSimulated betas, scored with {described}. Every format gives the same scores.")
    print(f"Whole commands on {os.cpu_count()} cores: the elapsed time of the best of {runs}.")
