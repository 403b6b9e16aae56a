"""Times prepare, slopes and scale beside R, on simulated cohorts of 17 biomarkers."""

from timing import beside_script, header, is_quick, measure_r, measure_stage, row

import pacebridge

# The authors' model, with only the limits raised: without that, nlme gives up.
PLAIN_LME = """
fit <- nlme::lme(
  value ~ t + I(t^2), transform(panel, t = years / 5), random = ~ t + I(t^2) | id/biomarker,
  weights = nlme::varIdent(form = ~ 1 | biomarker),
  control = nlme::lmeControl(msMaxIter = 10000, msMaxEval = 10000, apVar = FALSE)
)
list(log_likelihood = c(logLik(fit)), slopes = coef(fit, level = 1)[ids, "t"])
"""


def is_singular(panel):
    return "singular" in pacebridge.fit_slopes(panel).flags


def beside_nlme(people):
    """Returns our seconds a row. nlme is no judge of a singular optimum, so one is passed over."""
    panels = (pacebridge.simulate_biomarkers(people, seed=seed).panel for seed in range(1, 100))
    panel = next(panel for panel in panels if not is_singular(panel))
    ours = measure_stage("slopes", panel=panel)
    table = ours.answer.table
    theirs = measure_r(PLAIN_LME, packages=["nlme"], panel=panel, ids=table["id"])
    gain = ours.answer.summary["log_likelihood"] - theirs.answer["log_likelihood"][0]
    apart = (table["slope"] - theirs.answer["slopes"]).abs().max() / table["slope"].std()
    row("`slopes`", f"{people:,} people", ours, "`nlme::lme`", theirs)
    if gain < -1e-6 or apart > 5e-4:
        raise SystemExit(
            f"nlme differs: our likelihood is {gain:.2g} higher, slopes {apart:.2g} SD."
        )
    return ours.seconds / len(panel)


def at_size(people):
    """Returns the slopes' seconds a row. R only evaluates that model, as in `verify`."""
    cohort, size = pacebridge.simulate_biomarkers(people), f"{people:,} people"
    survival = {name: cohort.options[name] for name in ("event", "event_time", "follow_up")}
    recipe = {name: value for name, value in cohort.options.items() if name not in survival}
    beside_script("prepare", size, table=cohort.biomarkers, people=cohort.people, **recipe)
    slopes = beside_script("slopes", f"{size}; R evaluates, and does not fit", panel=cohort.panel)
    beside_script(
        "scale", size, slopes=slopes.answer, people=cohort.people, sex="sex", age="age", **survival
    )
    return slopes.seconds / len(cohort.panel)


if __name__ == "__main__":
    sizes = (60, 1000, 2000) if is_quick(__doc__) else (500, 4988, 49_880)
    header()
    per_row = [beside_nlme(sizes[0]), *map(at_size, sizes[1:])]
    each = (f"{1e6 * time:.2f} µs at {size:,}" for time, size in zip(per_row, sizes, strict=True))
    print(f"\nThe time of `slopes` for each row, by people: {', '.join(each)}.")
