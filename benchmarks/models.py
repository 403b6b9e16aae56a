"""Each model function beside R's: a warm call, with its table of coefficients. Simulated data."""

from timing import Timing, header, is_quick, measure, measure_r, row

from importlib.util import find_spec

import numpy as np
import pandas as pd

import pacebridge

COVARIATES = "pace + age + sex + smoker + bmi"
# The call, R's package for it, and the numbers of rows.
CALLS = [
    (f"lm(grip ~ {COVARIATES}, data = d)", None, (1_000, 100_000, 1_000_000)),
    (f"lm(grip ~ {COVARIATES} + chip, data = d)", None, (20_000,)),
    (f"rlm(grip ~ {COVARIATES}, data = d)", "MASS", (1_000, 100_000)),
    (f"glm(died ~ {COVARIATES}, binomial, d)", None, (1_000, 100_000, 1_000_000)),
    (f"glm(diseases ~ {COVARIATES} + chip, poisson, d)", None, (20_000,)),
    (
        f"multinom(factor(pmin(diseases, 2)) ~ {COVARIATES}, d, trace = FALSE)",
        "nnet",
        (1_000, 20_000),
    ),
    (f"plm(grip ~ {COVARIATES}, d)", "plm", (1_000, 100_000)),
    (f'plm(grip ~ {COVARIATES}, d, model = "random")', "plm", (100_000,)),
    (f"coxph(Surv(years, died) ~ {COVARIATES}, data = d)", "survival", (1_000, 100_000, 1_000_000)),
    (f"coxph(Surv(years, died) ~ {COVARIATES} + strata(chip), data = d)", "survival", (100_000,)),
    (f"coxph(Surv(years, died) ~ {COVARIATES} + chip, data = d)", "survival", (20_000,)),
    (f"lmer(grip ~ visit + {COVARIATES} + (visit | id), data = d)", "lme4", (1_000, 100_000)),
    (f"lmer(grip ~ {COVARIATES} + (1 | id) + (1 | chip), data = d)", "lme4", (20_000,)),
]


def cohort(rows):
    """Five visits for each person, on 500 chips."""
    draw, people = np.random.default_rng(rows), rows // 5
    person, visit = np.repeat(np.arange(people), 5), np.tile(np.arange(5.0), people)
    age, pace = draw.uniform(40, 80, people)[person] + visit, draw.normal(1, 0.1, rows)
    own = draw.normal(0, 3, people)[person] + draw.normal(0, 0.5, people)[person] * visit
    lifetime = draw.exponential(np.exp(2.5 - 3 * (pace - 1) - 0.05 * (age - 60)))
    followed = draw.uniform(5, 20, rows)
    columns = {
        "id": person,
        "visit": visit,
        "age": age,
        "pace": pace,
        "sex": pd.Categorical(draw.choice(["female", "male"], people)[person]),
        "smoker": pd.Categorical(draw.choice(["never", "former", "current"], rows)),
        "chip": pd.Categorical([f"chip{number}" for number in draw.integers(0, 500, rows)]),
        "bmi": draw.normal(27, 4, rows),
        "grip": 60 - 0.3 * age - 10 * pace + own + draw.normal(0, 2, rows),
        "diseases": draw.poisson(np.exp(2 * (pace - 1) + 0.02 * (age - 60))),
        "years": np.minimum(lifetime, followed).round(2) + 0.01,
        "died": (lifetime < followed).astype(int),
    }
    return pd.DataFrame(columns)


def beside_r(call, package, table):
    """A small fit is repeated, since R's clock counts milliseconds."""
    times = 50 if len(table) <= 1_000 else 1
    pacebridge.fit(call, table)
    ours = measure(lambda: [pacebridge.fit(call, table) for _ in range(times)][-1])
    attach = f"suppressMessages(library({package}))\n" if package else ""
    repeated = f"for (i in seq_len({times})) found <- coef(summary({call}))"
    estimates = "t(found)" if package == "nnet" else "found[, 1]"
    code = f"{attach}{repeated}\nas.numeric({estimates})"
    theirs = measure_r(code, packages=[package] if package else (), d=table)
    found = ours.answer.table
    assert (np.abs(found["estimate"] - theirs.answer) < 1e-2 * found["std_error"]).all(), call
    ours, theirs = (Timing(one.seconds / times, one.megabytes / times) for one in (ours, theirs))
    row(
        f"`{call.replace(COVARIATES, '…').replace('|', '&#124;')}`",
        f"{len(table):,}",
        ours,
        package or "stats",
        theirs,
    )
    return ours


def inst_eval():
    """lme4's largest example, which is real: 2,972 students crossed with 1,128 lecturers."""
    table, formula = measure_r("lme4::InstEval").answer, "y ~ service * dept + (1 | s) + (1 | d)"
    ours = beside_r(f"lmer({formula}, data = d)", "lme4", table)
    if find_spec("mixedlm"):
        import mixedlm

        theirs = measure(lambda: mixedlm.lmer(formula, table))
        row("The same", f"{len(table):,}", ours, "mixedlm, without its table", theirs)


if __name__ == "__main__":
    quick = is_quick(__doc__)
    header()
    for call, package, sizes in CALLS:
        for rows in sizes[:1] if quick else sizes:
            beside_r(call, package, cohort(rows))
    if not quick:
        inst_eval()
