"""Times reliability, age-trend, within and trial beside R, on simulated data."""

from timing import beside_script, header, is_quick, measure_r, row

import numpy as np

from pacebridge import simulate_trial
from pacebridge.rbridge.calls import has_package

PLAIN_RPTR = """
set.seed(1)
fit <- rptR::rpt(pace ~ (1 | id), "id", table, "Gaussian", nboot = 1000)
unlist(c(fit$R, fit$CI_emp))
"""


def cases(scale):
    """Each stage's table and options: the sizes of LOLIPOP, CARDIA and CALERIE, times `scale`."""
    cohort = simulate_trial(2023 * scale, (0, 0, 0))
    roles = {"id": "id", "visit": "month", "arm": "arm", "baseline": 0, "control": "control"}
    return {
        "reliability": (simulate_trial(36 * scale, (0,), (0, 0, 0.1), missed=0), {"id": "id"}),
        "age-trend": (cohort[cohort["month"] == 0], {"age": "age", "adjust": "sex"}),
        "within": (cohort, {"id": "id", "time": "age"}),
        "trial": (simulate_trial(197 * scale), {**roles, "age": "age", "adjust": "sex"}),
    }


def beside_rptr(table, size, ours):
    theirs = measure_r(PLAIN_RPTR, packages=["rptR"], table=table)
    found = ours.answer.table.iloc[0][["icc", "conf_low", "conf_high"]].to_numpy(float)
    np.testing.assert_allclose(found, theirs.answer, atol=1e-4)
    row("`reliability`", size, ours, "`rptR::rpt` with its defaults", theirs)


if __name__ == "__main__":
    scales = (1,) if is_quick(__doc__) else (1, 10)
    header()
    for scale in scales:
        for name, (table, settings) in cases(scale).items():
            size = f"{len(table):,} rows"
            ours = beside_script(name, size, table=table, scores="pace", **settings)
            if name == "reliability" and has_package("rptR"):
                beside_rptr(table, size, ours)
