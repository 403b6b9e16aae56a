import pandas as pd
import pytest

from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.join import match_ids, match_samples
from pacebridge.io.tables.table import read_table


def sheet(letter_case=None, **columns):
    return read_table(pd.DataFrame(columns), TableReading(letter_case=letter_case), "people")


def rows(ids, offered, **options):
    return match_ids(ids, sheet(id=offered, **options), "id", "participants").tolist()


def test_rows_follow_ids_and_the_absent_are_counted_but_not_named():
    with collect_notes() as notes:
        assert rows(["c", "a", "z", "c"], ["a", "b", "c"]) == [2, 0, -1, 2]
    assert notes == ["1 of the 3 participants is not in the people data frame, and was left out."]


def test_names_that_r_changed_on_either_side():
    original, changed = ["7786915023_R02C02", "a-1", "é 2"], ["X7786915023_R02C02", "a.1", "é.2"]
    assert rows(changed, original[::-1]) == [2, 1, 0]
    assert rows(original, changed[::-1]) == [2, 1, 0]


def test_a_changed_name_matches_only_where_one_fits():
    assert rows(["a.1", "b", "c"], ["a-1", "a 1", "b", "c"]) == [-1, 2, 3]
    assert rows(["a-1", "b", "c"], ["a+1", "b", "c"]) == [-1, 1, 2]
    assert rows(["X1", "1"], ["1"]) == [-1, 0]


def test_under_half_shows_both_sides():
    with pytest.raises(InputError, match=r"Only 1 of the 3 .*'GSM1', 'GSM2'.*has 'S1', 'S2'"):
        rows(["a", "GSM1", "GSM2"], ["a", "S1", "S2"])


def test_lost_zeros_are_refused_even_when_most_ids_match():
    with pytest.raises(InputError, match="Leading zeros"):
        rows(["099", "100", "101"], [99, 100, 101])


def test_letter_case_is_settled_by_its_option():
    with pytest.raises(InputError, match="--letter-case"):
        rows(["p1", "P2"], ["P1", "P2"])
    assert rows(["p1", "P2"], ["P1", "P2"], letter_case="ignore") == [0, 1]
    assert rows(["p1", "P2"], ["P1", "P2"], letter_case="keep") == [-1, 1]


def test_repeats_are_refused():
    with pytest.raises(InputError, match="Repeated: 'a'"):
        rows(["a"], ["a", "a"])
    with pytest.raises(InputError, match="Repeated: 'a'"):
        match_samples(["a", "a"], sheet(id=["a"]), None)


def test_the_column_of_sample_names_is_found():
    table = sheet(age=[40, 50], name=["b", "a"], copy=["b", "a"], tags=[[1], [2]], none=None)
    assert match_samples(["a", "b"], table, None).tolist() == [1, 0]
    with pytest.raises(InputError, match=r"No column.*'y', 'z'.*same IDs"):
        match_samples(["y", "z"], table, None)


def test_two_columns_that_disagree_need_the_option():
    table = sheet(name=["a", "b"], twin=["b", "a"])
    with pytest.raises(InputError, match=r"'name', 'twin'.*--sample"):
        match_samples(["a", "b"], table, None)
    assert match_samples(["a", "b"], table, "twin").tolist() == [1, 0]


def test_accents_and_spaces_match_however_they_are_encoded():
    typed, pasted = ["Zo\u00eb", "a b", "c"], ["Zoe\u0308", "a\u00a0b", "c"]
    assert match_samples(typed, sheet(id=pasted[::-1]), None).tolist() == [2, 1, 0]
    assert match_samples(pasted, sheet(id=typed[::-1]), None).tolist() == [2, 1, 0]
    assert rows(["Zo\u00eb.1"], ["Zoe\u0308-1"]) == [0]
    assert sheet(**{"A\u0302ge": [40]}).numbers("\u00c2ge").tolist() == [40]


@pytest.mark.parametrize(("twin", "letter_case"), [("e\u0301", None), ("\u00c9", "ignore")])
def test_two_samples_never_share_a_row(twin, letter_case):
    with pytest.raises(InputError, match="a name of its own"):
        match_samples(["\u00e9", twin], sheet(letter_case, id=["\u00e9"]), "id")


ARRAYS = ["209900000001_R02C01", "209900000001_R01C01"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Sentrix_ID": [209900000001.0] * 2, "Sentrix_Position": ["R01C01", "R02C01"]},
        {"Slide": ["209900000001"] * 2, "Array": ["R01C01", "R02C01"]},
        {"Basename": [f"idat/{ARRAYS[1]}", f"C:\\idat\\{ARRAYS[0]}"]},
    ],
)
def test_an_illumina_sheet_names_its_samples_by_their_arrays(columns):
    table = sheet(Sample_Name=["P0", "P1"], **columns)
    assert match_samples(ARRAYS, table, None).tolist() == [1, 0]
    with pytest.raises(InputError, match=r"Name column '\w+' instead") as refusal:
        match_samples(ARRAYS, table, "Sample_Name")
    assert match_samples(ARRAYS, table, str(refusal.value).split("'")[-2]).tolist() == [1, 0]


def test_rounded_chips_are_named_as_the_cause():
    table = sheet(Sentrix_ID=["2.10E+11"] * 2, Sentrix_Position=["R01C01", "R02C01"])
    with pytest.raises(InputError, match="rounded the chips"):
        match_samples(ARRAYS, table, None)


def test_a_matrix_that_is_its_own_sheet_does_not_have_its_probes_searched_for_names():
    table = sheet(cg00000029=[0.1, 0.2], array=["b", "a"])
    assert match_samples(["a", "b"], table, None).tolist() == [1, 0]
    assert [name for name, *_ in table.columns_read()] == ["array"]


def test_a_sheet_may_list_a_subcohort():
    names = [f"GSM{number}" for number in range(10)]
    found = match_samples(names, sheet(sex=[*"fmf"], name=names[:-4:-1]), None)
    assert found.tolist() == [-1] * 7 + [2, 1, 0]
    with pytest.raises(InputError, match="Only 3 of the 10"):
        rows(names, [*names[:3], "S1", "S2"])


@pytest.mark.parametrize("heading", ["row_names", "X", "Unnamed: 0", "...1", "Obs", "rowid"])
def test_row_numbers_are_ids_only_if_the_user_says_so(heading):
    table = sheet(**{heading: [1, 2, 5, 3]}, name=["001", "003", "002", "005"])
    with pytest.raises(InputError, match=r"only the row numbers.*Leading zeros"):
        match_samples([*"1235"], table, None)
    assert match_samples([*"1235"], table, heading).tolist() == [0, 1, 3, 2]
    with_ids = sheet(**{heading: [1, 2, 3]}, name=[3, 1, 2])
    assert match_samples([*"123"], with_ids, None).tolist() == [1, 2, 0]
    assert match_samples(["7001", "7000"], sheet(**{heading: [7000, 7001]}), None).tolist() == [
        1,
        0,
    ]


def test_a_sheet_may_list_people_who_have_no_sample():
    table = sheet(array=["b", None, "a", None, None, "c"])
    assert match_samples([*"abc"], table, None).tolist() == [2, 0, 5]
