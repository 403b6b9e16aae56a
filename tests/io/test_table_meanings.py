"""What a file means reaches the model, or the file is refused. All rows are simulated."""

from datetime import datetime, time

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import pacebridge
from pacebridge.clocks.sample_sheet import read_years
from pacebridge.clocks.score_residuals import read_covariates
from pacebridge.core.errors import InputError
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.join import find_sample_column
from pacebridge.io.tables.table import read_table

RANDOM = np.random.default_rng(1)
PEOPLE = pd.DataFrame(
    {
        "id": [f"P{n}" for n in range(36)],
        "y": RANDOM.normal(50, 5, 36).round(2),
        "age": RANDOM.uniform(30, 80, 36).round(1),
        "smoke": [0, 1, 9] * 12,
        "school": [8, 12, 16, 20] * 9,
        "died": RANDOM.integers(0, 2, 36),
    }
)
LABELS = {
    "smoke": {0: "no", 1: "yes", 9: "refused"},
    "school": {8: "primary", 12: "secondary", 16: "college", 20: "doctorate"},
    "died": {0: "alive", 1: "dead"},
}
LABELLED = PEOPLE.copy()
LABELLED.attrs["labels"] = LABELS


def read(source, **options):
    return read_table(source, TableReading(**options))


def saved(frame, path):
    if path.suffix == ".sav":
        pyreadstat.write_sav(frame, path)
    else:
        getattr(frame, "to_" + path.suffix[1:].replace("xlsx", "excel"))(path, index=False)
    return path


@pytest.mark.parametrize(
    "call",
    [
        "lm(y ~ age, d, subset = smoke != 9)",
        'lm(y ~ age, d, subset = smoke != "9")',
        "lm(y ~ age, subset(d, !(smoke %in% c(9))))",
        "lm(y ~ factor(smoke), d, subset = factor(smoke) != 9)",
        "lm(y ~ as.numeric(school) + I(school^2) + I(smoke > 0), d)",
        "lm(y ~ as.numeric(as.character(school)) + factor(smoke, levels = c(9, 0, 1)), d)",
        "lm(as.numeric(died) ~ ifelse(smoke == 9, NA, smoke), d)",
        "coxph(Surv(y, died) ~ age, d)",
        "coxph(Surv(y, died == 1) ~ age, d)",
    ],
)
def test_a_call_that_means_the_codes_gets_them(call):
    found, expected = (pacebridge.fit(call, one) for one in (LABELLED, PEOPLE))
    pd.testing.assert_series_equal(found.coef, expected.coef)


def test_codes_and_labels_together_are_refused_with_ways_out():
    for right in ("smoke", ". - id"):
        with pytest.raises(InputError, match=r"both its codes and its labels.*factor\(smoke\)"):
            pacebridge.fit(f"lm(y ~ {right}, d, subset = smoke != 9)", LABELLED)
    means = PEOPLE.groupby("smoke")["y"].mean()
    for term, rest in {
        "smokeyes": 'smoke, d, subset = smoke != "refused"',
        "factor(smoke)1": "factor(smoke), d, subset = smoke != 9",
    }.items():
        found = pacebridge.fit(f"lm(y ~ {rest})", LABELLED).coef[term]
        assert found == pytest.approx(means[1] - means[0])


def test_a_column_may_be_strata_and_give_its_codes_to_a_term():
    options = {"scores": "age", "time": "y", "event": "died", "strata": "smoke"}
    found, expected = (
        pacebridge.cox(one, **options, adjust="I(school * (smoke == 1))").table["estimate"]
        for one in (LABELLED, PEOPLE)
    )
    assert found.tolist() == pytest.approx(expected.tolist())


def test_a_stages_terms_get_the_codes_too():
    found = read_covariates(read(LABELLED), ["as.numeric(school)", "I(smoke == 1)", "died"])
    assert found["school"].tolist() == PEOPLE["school"].tolist()
    assert found["smoke"].tolist() == PEOPLE["smoke"].tolist()
    assert set(found["died"]) == {"alive", "dead"}


@pytest.mark.parametrize("levels", ["0 1 2 3+", "1 2 3 4a", "<1 1 2 >2"])
def test_categories_that_are_nearly_numbers(tmp_path, levels):
    frame = PEOPLE.assign(x=levels.split() * 9)
    path = saved(frame, tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"write factor\(x\)"):
        pacebridge.fit("lm(y ~ x, d)", path)
    found = pacebridge.fit("lm(y ~ 0 + factor(x), d)", path).coef
    means = frame.groupby("x")["y"].mean().add_prefix("factor(x)")
    assert found.to_dict() == pytest.approx(means.to_dict())
    assert read_covariates(read(path), ["factor(x)"])["x"].nunique() == 4


def test_a_few_times_with_a_unit_are_levels_or_on_request_a_quantity(tmp_path):
    months = PEOPLE["school"].astype(str) + " months"
    path = saved(PEOPLE.assign(x=months, age=months), tmp_path / "a.csv")
    assert len(pacebridge.fit("lm(y ~ x, d)", path).coef) == 4
    slope = pacebridge.fit("lm(y ~ as.numeric(x), d)", path).coef.iloc[1]
    assert slope == pytest.approx(np.polyfit(PEOPLE["school"], PEOPLE["y"], 1)[0])
    assert read_years(read(path), "age", True).tolist() == (PEOPLE["school"] / 12).tolist()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "rows",
    [{"": "sum"}, {"": "mean"}, {"NA": "mean"}, {"Summe": "sum"}, {"Mean": "mean", "SD": "std"}],
)
def test_rows_of_totals_are_refused(tmp_path, rows, suffix):
    below = PEOPLE[["y", "age"]].agg(list(rows.values())).round(2).assign(id=list(rows))
    with pytest.raises(InputError, match=r"38: .* looks like a summary"):
        read(saved(pd.concat([PEOPLE, below]), tmp_path / f"a{suffix}"))


def test_a_participant_at_the_means_is_no_summary(tmp_path):
    last = PEOPLE[["y", "age"]].agg(["mean"]).assign(id="P99")
    assert len(read(saved(pd.concat([PEOPLE, last]), tmp_path / "a.csv"))) == 37


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".sav", ".parquet"])
def test_a_date_that_means_no_end(tmp_path, suffix):
    frame = pd.DataFrame({"n": [1, 2], "x": [datetime(2015, 4, 3), datetime(9999, 12, 31)]})
    path = saved(frame.assign(x=frame["x"].dt.date), tmp_path / f"a{suffix}")
    with pytest.raises(InputError, match=r"9999-12-31.*--missing-value"):
        read(path).typed("x")
    found = read(path, missing_value="9999-12-31").typed("x")
    assert found.tolist() == [datetime(2015, 4, 3), pd.NaT]


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_that_ends_within_a_row(tmp_path, version):
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(PEOPLE, path, file_format_version=version)
    assert len(read(path)) == 36
    for cut in (80, 77):
        path.write_bytes(path.read_bytes()[:-cut])
        with pytest.raises(InputError, match="cut short"):
            read(path)


def test_parquet_keeps_a_factor_of_numbers_and_a_time_of_day(tmp_path):
    frame = pd.DataFrame({"site": pd.Categorical([7, 1]), "at": [time(8, 30), time(0, 1)]})
    table = read(saved(frame, tmp_path / "a.parquet"))
    assert table.typed("site").cat.categories.tolist() == ["1", "7"]
    assert table.typed("at").tolist() == [30_600, 60]


def test_formulas_with_no_saved_values(tmp_path):
    table = read(saved(PEOPLE.assign(x="=B2*2"), tmp_path / "a.xlsx"))
    assert table.numbers("y").equals(PEOPLE["y"])
    with pytest.raises(InputError, match="formulas with no saved values"):
        table.numbers("x")


def test_geo_keys_that_differ_in_case_are_one(tmp_path):
    (path := tmp_path / "a.txt").write_text(
        "!Sample_geo_accession\tA\tB\n!Sample_characteristics_ch1\tAge: 25\tage: 30\n"
        "!series_matrix_table_begin\n"
    )
    assert read(path).ages("age").tolist() == [25, 30]


def test_a_short_sheet_is_not_blamed_on_zeros():
    with pytest.raises(InputError, match="most of the same"):
        find_sample_column(PEOPLE["id"], read(PEOPLE[:2]))


def test_other_statistics_are_summaries_only_if_the_numbers_say_so(tmp_path):
    table = pd.DataFrame({"age": [51.0, 63, 70, 58, 44, 67], "crp": [1.4, 0.2, 2.9, 2, 6, 3.3]})
    table, path = table.set_axis([*"abcdef"]).rename_axis("id"), tmp_path / "a.csv"
    named = {"N": "count", "St. Dev.": "std", "SEM": "sem", "Median": "median", "Max": "max"}
    for label, statistic in named.items():
        path.write_text(table.to_csv() + "{},{:.3g},{:.3g}\n".format(label, *table.agg(statistic)))
        with pytest.raises(InputError, match=f"'{label}' looks like a summary"):
            read_table(path, TableReading())
        path.write_text(table.to_csv() + f"{label},49,0.9\n")
        assert len(read_table(path, TableReading())) == 7
