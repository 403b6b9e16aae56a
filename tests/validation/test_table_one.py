"""Table 1: its numbers, and that no cell gives a person away."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import integers

import pacebridge
from pacebridge.validation.table_one import withheld
from pacebridge.validation.table_one_figures import characteristics


def printed(table, **options):
    made = characteristics(pacebridge.table_one(table, **options))
    return {row.cells[0]: list(row.cells[1:]) for row in made.rows}


def test_by_hand(engine):
    table = pd.DataFrame(
        {"x": [1, 2, 3, 6, None], "ill": [0, 0, 1, 1, 1], "w": [3, 1, 1, 3, 2], "one": "a"}
    )
    options = {"columns": ["x", "ill", "one"], "min_count": 1, "engine": engine}
    assert printed(table, **options) == {
        "X, mean (SD)": ["3.0 (2.2)"],
        "Missing, n": ["1"],
        "Ill, n (%)": ["3 (60.0)"],
        "One, n (%)": [""],
        "a": ["5 (100.0)"],
    }
    weighted = pacebridge.table_one(table.assign(ill=[1, 0, 0, 1, 1]), weights="w", **options).table
    # The mean is 26/8, and the weighted squares about it sum to 39.5.
    assert weighted.loc[0, ["n", "mean", "sd"]].tolist() == pytest.approx(
        [4, 3.25, (39.5 / 8 * 4 / 3) ** 0.5]
    )
    assert weighted.loc[2, ["n", "percent"]].tolist() == pytest.approx([3, 80])


@pytest.mark.r
def test_nhanes_is_as_the_survey_package_describes_it(reference_data, r_code):
    table = pd.read_csv(reference_data / "nhanes_dnam_600.csv.gz")
    options = {"columns": ["crp", "died"], "by": "sex", "weights": "survey_weight"}
    ours = pacebridge.table_one(table, **options, verify=True).table.query("group == 'male'")
    theirs = r_code(
        """design <- survey::svydesign(~sdmvpsu, strata = ~sdmvstra, weights = ~survey_weight,
                                     nest = TRUE, data = table)
        men <- subset(design, sex == "male")
        unname(c(coef(survey::svymean(~crp, men)), sqrt(coef(survey::svyvar(~crp, men))),
                 coef(survey::svyquantile(~crp, men, c(0.5, 0.25, 0.75))),
                 100 * coef(survey::svymean(~died, men))))""",
        table=table,
    )
    found = [*ours.iloc[0][["mean", "sd", "median", "q1", "q3"]], ours["percent"].iloc[-1]]
    assert found == pytest.approx(theirs.tolist(), rel=1e-12)


def test_nobody_can_be_picked_out(engine):
    table = pd.DataFrame(
        {
            "arm": ["a", "b"] * 20,
            "name": [f"patient{row}" for row in range(40)],
            "rare": [1] + [0] * 39,
            "few": [*range(10), *[None] * 30],
        }
    )
    columns = ["name", "rare", "few"]
    result = pacebridge.table_one(table, columns=columns, by="arm", engine=engine)
    cells = result.table.fillna({"group": "all"}).set_index(["variable", "group"]).sort_index()
    assert "patient" not in result.table.to_csv() + "".join(result.notes)
    assert cells.loc["rare", "n"].dropna().tolist() == [20, 0]  # of arm b, where nobody has it
    assert cells.loc["few", "mean"].tolist() == [4, 4.5, 5]
    assert cells.loc["few", "median"].isna().all()
    lone = table.assign(assay=[123.0, *[5.0, None] * 19, 6.0])  # one value in arm a
    means = pacebridge.table_one(lone, columns="assay", by="arm", engine=engine).table["mean"]
    assert means.isna().tolist() == [False, True, True]
    with pytest.raises(pacebridge.InputError, match="A group of 'name' has fewer than 5"):
        pacebridge.table_one(table, columns="rare", by="name", engine=engine)


@given(arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=4), elements=integers(0, 12)))
def test_no_withheld_count_is_a_total_less_the_others(groups):
    counts = np.column_stack([groups.sum(axis=1), groups])
    hidden = withheld(counts, 5)
    assert not ((counts > 0) & (counts < 5) & ~hidden).any()
    for line, hide in [*zip(counts, hidden, strict=True), *zip(counts.T, hidden.T, strict=True)]:
        assert hide.sum() != 1 or (line > 0).sum() == 1


def test_each_person_counts_once_at_their_youngest(engine):
    visits = pd.DataFrame({"id": [*range(6)] * 2, "age": [60] * 6 + [50] * 6})
    result = pacebridge.table_one(visits, columns="age", age="age", engine=engine)
    assert result.table.loc[0, ["n", "mean"]].tolist() == [6, 50]
    assert [note.kind for note in result.notes] == ["dropped"]
