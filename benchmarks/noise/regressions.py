"""How often surveys, subgroups, exposures and concordances give a finding in simulated noise.

`pace` and `other` are unrelated to everything but their PSU. `one` and `two` measure a true risk
equally well, and equally in both sexes and all regions.
"""

from rates import number_of_runs, row

from functools import partial

import numpy as np
import pandas as pd

from pacebridge.stages import find_stage

SURVEY = {"weights": "weight", "psu": "psu", "survey_strata": "stratum"}
MODELS = {
    "cox": {"time": "years", "event": "died", "age": "age"},
    "poisson": {"outcome": "limitations", "age": "age"},
    "multinomial": {"outcome": "status", "age": "age"},
    "age-trend": {"age": "age"},
    "associate": {"exposure": "region", "age": "age"},
    "within": {"id": "family", "time": "age"},
}


def cohort(random, people, strata=0, ageing=0.08):
    """A survey has two PSUs in each stratum, and weights as unequal as those of NHANES."""
    psu = np.arange(people) % max(2 * strata, 1)

    def varying(between):
        return random.normal(0, between, psu.max() + 1)[psu] + random.normal(size=people)

    age, truth = random.uniform(50, 80, people), varying(0.2)
    region = random.choice(list("abc"), people, p=[0.6, 0.3, 0.1])
    risk = np.exp(ageing * (age - 65) + 0.4 * truth)
    death = 15 * random.exponential(size=people) / risk
    return pd.DataFrame(
        {
            "age": age,
            "sex": random.choice(["female", "male"], people),
            "region": region,
            "family": np.arange(people) // 4,
            "pace": varying(0.2 if strata else 0) * np.where(region == "c", 2, 1),
            "other": varying(0.2),
            "one": truth + random.normal(size=people),
            "two": truth + random.normal(size=people),
            "years": np.minimum(death, 12),
            "died": (death < 12).astype(float),
            "limitations": random.poisson(risk).astype(float),
            "status": random.choice(3, people, p=[0.5, 0.3, 0.2]),
            "psu": psu,
            "stratum": psu // 2,
            "weight": np.minimum(random.lognormal(0, 1.1, people), 9),
        }
    )


def unequal(random, difference=0.0):
    """A survey by three regions. In the first, `pace` rises with `other` by `difference`."""
    people = cohort(random, 600, strata=28)
    # The small one has both PSUs of a stratum: otherwise it has no error, and is refused.
    region = np.r_[["c", "c"], random.permutation(np.repeat(list("abc"), [285, 285, 28]))]
    pace = people["pace"] + difference * people["other"] * (region == "a")
    return people.assign(region=region, pace=pace)


def first(table, column):
    return lambda tables: tables[table][column].iloc[0]


TESTS = {
    "`p_value`": first("estimates", "p_value"),
    "`interaction_p_value`": first("estimates", "interaction_p_value"),
    "`joint_p_value`": first("models", "joint_p_value"),
    "`added_concordance_p_value`": first("models", "added_concordance_p_value"),
    "Any `q_value` of two": lambda tables: tables["estimates"]["q_value"].min(),
    "`comparisons`, two equally good scores": first("comparisons", "p_value"),
    "`comparisons`, two scores of noise": first("comparisons", "p_value"),
    "`joint_interaction_p_value`": first("models", "joint_interaction_p_value"),
}
P, INTERACTION, JOINT, ADDED, Q, EQUAL, NOISE, JOINT_INTERACTION = TESTS


def designs():
    """The stage, the design in words, its simulator, further options and the tests."""
    plain = "300 people", partial(cohort, people=300)
    survey = "A survey of 600 people in 56 PSUs", partial(cohort, people=600, strata=28)
    for (words, simulate), design in ((plain, {}), (survey, SURVEY)):
        yield "cox", words, simulate, design | {"scores": ["pace", "other"]}, [P, Q, ADDED, NOISE]
        yield "cox", words, simulate, design | {"scores": ["one", "two"]}, [EQUAL]
        yield "associate", f"{words}; three levels", simulate, design, [P, JOINT]
        by_sex = design | {"by": "sex", "scores": "one"}
        yield "cox", f"{words}, by sex", simulate, by_sex, [INTERACTION]
    useless = partial(cohort, people=300, ageing=0)
    yield "cox", "300 people, useless covariates", useless, {"adjust": "sex"}, [ADDED]
    yield "cox", "300 people, no covariates", plain[1], {"age": None}, [ADDED]
    for stage in ("poisson", "multinomial", "age-trend"):
        yield stage, f"{survey[0]}, by sex", survey[1], SURVEY | {"by": "sex"}, [P, INTERACTION]
    yield "age-trend", "300 people, by three regions", plain[1], {"by": "region"}, [INTERACTION]
    by_region, small = SURVEY | {"by": "region"}, f"{survey[0]}, by regions of 285, 285 and 30"
    yield "cox", small, unequal, by_region | {"scores": "one"}, [INTERACTION]
    for words, difference in ((small, 0), ("The same, with a true difference (power)", 0.5)):
        simulate = partial(unequal, difference=difference)
        yield "associate", words, simulate, by_region | {"exposure": "other"}, [INTERACTION]
    spline = {"by": "sex", "exposure": "ns(other, 2)"}
    for (words, simulate), design in ((plain, spline), (survey, SURVEY | spline)):
        yield "associate", f"{words}; a spline, by sex", simulate, design, [JOINT_INTERACTION]
    changing = "75 people, who change subgroup between four visits"
    yield "within", changing, plain[1], {"by": "sex"}, [INTERACTION]


def measure(runs, name, words, simulate, more, tests):
    stage, random = find_stage(name), np.random.default_rng(1)
    options = stage.options.parse({"table": None, "scores": "pace"} | MODELS[name] | more)
    results = (stage.native(simulate(random), options).tables for _ in range(runs))
    found = np.array([[TESTS[test](tables) for test in tests] for tables in results])
    assert not np.isnan(found).any()
    for test, p_values in zip(tests, found.T, strict=True):
        row(name, test, words, p_values < 0.05)


if __name__ == "__main__":
    runs = number_of_runs(__doc__, default=400)
    for design in designs():
        measure(runs, *design)
