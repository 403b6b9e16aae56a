"""How often the validation stages find an effect in simulated data that have none.

Each run is a new cohort. The score is unrelated to the outcome, but both may run in people or in
clusters. A sound test rejects 5% of the time.
"""

from rates import number_of_runs, row

from functools import partial

import numpy as np
import pandas as pd

from pacebridge.core.errors import FitError
from pacebridge.stages import find_stage
from pacebridge.validation.simulate_trial import simulate_trial

EXPOSURE = {"scores": "pace", "age": "age"}
FOLLOW_UP = EXPOSURE | {"time": "years", "event": "died"}
MODELS = {
    "cox": FOLLOW_UP,
    "hazards": FOLLOW_UP | {"values": 1, "times": 5},
    "poisson": EXPOSURE | {"outcome": "limitations"},
    "multinomial": EXPOSURE | {"outcome": "status"},
    "age-trend": EXPOSURE,
    "within": {"scores": "pace", "id": "id", "time": "year"},
    "reliability": {"scores": "pace", "id": "id", "boot": 0},
    "trial": EXPOSURE
    | {"id": "id", "visit": "month", "arm": "arm", "baseline": "0", "control": "control"},
}


def cohort(random, people, rows=1, disability=False, apart=1):
    """A person's rows are `apart` years apart. Their scores correlate at 0.8, and share a survival.

    Disability-like counts are 0 for about seven in ten, and reach 12.
    """
    person = np.arange(people).repeat(rows)
    age = random.uniform(50, 80, people)[person] + apart * np.tile(np.arange(rows), people)
    z = 0.8**0.5 * random.normal(size=people)[person] + 0.2**0.5 * random.normal(size=len(age))
    risk = np.exp(0.04 * (age - 65))
    frailty = random.gamma(0.25, 4, people)[person] if disability else 1
    death = (15 * random.exponential(size=people) / risk[::rows])[person]
    return pd.DataFrame(
        {
            "id": person,
            "age": age,
            "pace": 1 + 0.15 * z,
            "years": np.minimum(death, 10),
            "died": (death < 10).astype(float),
            "limitations": np.minimum(random.poisson(risk * frailty), 12).astype(float),
            "status": random.choice(3, people, p=[0.5, 0.3, 0.2])[person],
        }
    )


def clinics(random, count, unequal=False):
    """About 400 people. A clinic has a third of the score's variance, and a risk of its own."""
    shares = np.linspace(1, 5 if unequal else 1, count)
    clinic = np.arange(count).repeat(np.round(400 * shares / shares.sum()).astype(int))
    z = random.normal(0, 0.5**0.5, count)[clinic] + random.normal(size=len(clinic))
    risk = random.lognormal(0, 0.5, count)[clinic]
    death = 15 * random.exponential(size=len(z)) / risk
    utility = np.outer(np.log(risk), [0, 1, 1]) + random.gumbel(size=(len(z), 3))
    return pd.DataFrame(
        {
            "id": clinic,
            "age": random.uniform(50, 65, count)[clinic] + random.uniform(0, 15, len(z)),
            "pace": 1 + 0.15 * z,
            "years": np.minimum(death, 10),
            "died": (death < 10).astype(float),
            "limitations": random.poisson(risk).astype(float),
            "status": utility.argmax(axis=1),
        }
    )


def visits(random, people, waves, slope_sd=0.0):
    """One follow-up in ten is missed. The mean slope is zero."""
    person, year = np.divmod(np.arange(people * waves), waves)
    level, slope = random.normal(size=people), random.normal(0, slope_sd, people)
    pace = level[person] + slope[person] * year + random.normal(size=len(year))
    table = pd.DataFrame({"id": person, "year": year.astype(float), "pace": pace})
    return table[(year == 0) | (random.random(len(year)) > 0.1)]


def replicates(random, samples, each):
    sample = np.arange(samples).repeat(each)
    age = random.uniform(40, 75, samples)[sample]
    return pd.DataFrame({"id": sample, "age": age, "pace": random.normal(size=len(sample))})


def trial(random, people, follow_ups):
    table = simulate_trial(people, (0,) * follow_ups, seed=random.integers(2**32))
    return table.astype({"month": "str"})


def on_chips(random, simulate):
    """Rows go to chips of eight at random. The chips have no effect."""
    table = simulate(random)
    return table.assign(chip=(random.permutation(len(table)) // 8).astype(str))


def in_pairs(random, simulate):
    """Each chip holds all the rows of two people."""
    table = simulate(random)
    person, people = pd.factorize(table["id"])
    return table.assign(chip=(random.permutation(len(people)) // 2)[person].astype(str))


def designs():
    """The stage, the design in words, its simulator, further options, and whether to run the
    authors' procedure too."""
    several = partial(cohort, people=150, rows=3, disability=True)
    for stage in ("cox", "hazards", "poisson", "multinomial", "age-trend"):
        yield stage, "300 people, a row each", partial(cohort, people=300), {}, False
        # With a time to an event, rows that share it must be replicates of the baseline.
        rows = partial(several, apart=0) if "event" in MODELS[stage] else several
        yield stage, "150 people, three rows each", rows, {}, True
    yield "poisson", "30 people, Poisson counts", partial(cohort, people=30), {}, False
    for people in (50, 500):
        counts = partial(cohort, people=people, disability=True)
        yield "poisson", f"{people} people, disability-like counts", counts, {}, people == 500
    equal = partial(visits, people=100, waves=4)
    yield "within", "100 people, 4 waves, equal slopes", equal, {}, False
    for people in (4, 10, 20, 50, 200):
        differing = partial(visits, people=people, waves=5, slope_sd=0.5)
        yield "within", f"{people} people, 5 waves, slopes that differ", differing, {}, people > 50
    for samples, each, more in ((6, 6, {}), (12, 2, {}), (36, 2, {}), (36, 2, {"age": "age"})):
        words = f"{samples} samples, {each} replicates" + (", adjusted for age" if more else "")
        yield "reliability", words, partial(replicates, samples=samples, each=each), more, each > 2
    for people, follow_ups in ((198, 2), (30, 2), (60, 1)):
        words = f"{people} people, {'two follow-ups' if follow_ups > 1 else 'one follow-up'}"
        yield "trial", words, partial(trial, people=people, follow_ups=follow_ups), {}, False
    pairs = partial(replicates, samples=100, each=2)
    for stage, words, simulate, option in (
        ("reliability", "100 samples, 2 replicates", pairs, "adjust"),
        (
            "trial",
            "80 people, two follow-ups",
            partial(trial, people=80, follow_ups=2),
            "technical",
        ),
        ("trial", "60 people, one follow-up", partial(trial, people=60, follow_ups=1), "technical"),
    ):
        chipped = partial(on_chips, simulate=simulate)
        yield stage, f"{words}, corrected for chips of 8", chipped, {option: "chip"}, True
    paired = partial(in_pairs, simulate=partial(trial, people=80, follow_ups=2))
    yield "trial", "80 people, on chips of two people", paired, {"technical": "chip"}, True
    by_clinic = {"cluster": "id", "independent_rows": True}
    unequal = partial(clinics, count=10, unequal=True)
    yield "cox", "10 clusters of 13 to 67 rows", unequal, by_clinic, False
    for count in (4, 10, 20, 50):
        words, clustered = f"400 rows in {count} clusters", partial(clinics, count=count)
        yield "cox", words, clustered, by_clinic, count == 4
        for stage in ("hazards", "poisson", "multinomial", "age-trend"):
            yield stage, words, clustered, {}, False


def p_value(stage, table, options):
    """Of the last row of the main table; for `hazards`, of the score's coefficient."""
    tables = stage.native(table, options).tables
    if stage.name == "hazards":
        return tables["coefficients"].set_index("term")["p_value"]["pace"]
    return tables["estimates"]["p_value"].iloc[-1]


def measure(runs, name, words, simulate, more, published_too):
    stage = find_stage(name)
    procedures = [
        stage.options.parse({"table": None, "as_published": published} | MODELS[name] | more)
        for published in (False, True)[: 1 + published_too]
    ]
    random, found = np.random.default_rng(1), []
    while len(found) < runs:
        table = simulate(random)
        try:
            found.append([p_value(stage, table, options) for options in procedures])
        except FitError:  # separation, which gives no p-value
            continue
    assert not np.isnan(found).any()
    row(name, "p < 0.05 with no effect", words, *(np.array(found).T < 0.05))


if __name__ == "__main__":
    runs = number_of_runs(__doc__, default=1000)
    for design in designs():
        measure(runs, *design)
