"""Times the EPM beside its authors' package and our R script.

The data are the 1,000 sites of GSE74193, and simulated copies of them for the larger sizes.
"""

from timing import beside_script, header, is_quick, measure, measure_r, row

import numpy as np
import pandas as pd
from EpigeneticPacemaker.EpigeneticPacemaker import EpigeneticPacemaker

import pacebridge
from pacebridge.core.parallel import Parallel
from pacebridge.epm.significance import null_statistics
from pacebridge.numerics.pacemaker import fit_pacemaker

PERMUTATIONS = 199


def real_data():
    betas = pd.read_csv(pacebridge.dataset("gse74193_betas"), index_col=0)
    samples = pd.read_csv(pacebridge.dataset("gse74193_samples"))
    chosen = pacebridge.fit_epm(betas, samples, age="age", permutations=0)["sites"]["probe"]
    return np.ascontiguousarray(betas.loc[chosen]), samples["age"].to_numpy()


def enlarged(betas, ages, sites, samples):
    """Copies of the real sites or samples, each with a little noise of its own."""
    tiled = np.tile(betas, (sites, samples))
    return np.random.default_rng(1).normal(tiled, 0.01), np.tile(ages, samples)


def size_of(betas):
    return f"{len(betas):,} × {betas.shape[1]:,}"


def fit(betas, ages):
    """Array in, model out, as the package works. Returns our seconds and the package's."""

    def package():
        model = EpigeneticPacemaker()
        model.fit(betas, ages)
        return model.EPM["EPM_rss"]

    ours, theirs = measure(lambda: fit_pacemaker(betas, ages)), measure(package)
    np.testing.assert_array_less(ours.answer.rss, theirs.answer)
    row("The fit", size_of(betas), ours, "EpigeneticPacemaker", theirs)
    return ours.seconds, theirs.seconds


def permutations(betas, ages):
    ours = measure(lambda: null_statistics(betas, ages, PERMUTATIONS, 1, Parallel(jobs=1)))
    code = f"null_statistics(betas, ages, {PERMUTATIONS}, seed = 1)"
    theirs = measure_r(code, "epm.R", betas=betas, ages=ages)
    np.testing.assert_allclose(ours.answer, theirs.answer, rtol=1e-7)
    row(f"{PERMUTATIONS} permutations", size_of(betas), ours, "epm.R", theirs)
    return ours.seconds


def stage(betas, ages):
    frame = pd.DataFrame(betas).rename(index="cg{:08}".format, columns="s{}".format)
    samples = pd.DataFrame({"sample": frame.columns, "age": ages})
    options = {"age": "age", "sites": len(betas), "permutations": 0}
    size = f"{size_of(betas)}, no permutations"
    return beside_script("epm", size, betas=frame, samples=samples, **options).seconds


if __name__ == "__main__":
    larger = {} if is_quick(__doc__) else {"sites": (10, 1), "samples": (1, 10)}
    data = real_data()
    header()
    (ours, package), whole = fit(*data), stage(*data)
    remarks = [f"The permutations take {permutations(*data) / package:.1f} of the package's fits."]
    for what, copies in larger.items():
        more = enlarged(*data, *copies)
        remarks.append(f"Ten times the {what}: the fit takes {fit(*more)[0] / ours:.1f}×.")
        if what == "sites":  # R's bootstrap of Mann-Kendall grows with the square of the samples
            remarks.append(f"`epm` takes {stage(*more) / whole:.1f}×.")
    print("", *remarks, sep="\n")
