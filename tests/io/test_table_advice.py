"""Each refusal names an option, and the table is read once that option is given."""

import numpy as np
import pytest

from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table


@pytest.fixture
def read(tmp_path):
    def from_file(cells, role, **options):
        rows = (f"{number}\t{cell}\n" for number, cell in enumerate(cells.split("|")))
        (path := tmp_path / "a.tsv").write_text("n\tx\n" + "".join(rows), encoding="utf-8")
        return getattr(read_table(path, TableReading(**options)), role)("x")

    return from_file


@pytest.mark.parametrize(
    ("cells", "role", "option", "value", "expected"),
    [
        ("1,234|5", "numbers", "decimal", "point", [1234, 5]),
        ("<0.2|1", "numbers", "beyond_limit", "half", [0.1, 1]),
        ("not done|1", "numbers", "missing_value", "not done", [1]),
        ("Inf|1", "numbers", "missing_value", "Inf", [1]),
        ("#DIV/0!|1|2|3|4", "typed", "missing_value", "#DIV/0!", [1, 2, 3, 4]),
        ("#NULL!|yes|no", "typed", "missing_value", "#NULL!", ["yes", "no"]),
        ("50|60|999.0", "ages", "missing_value", "999", [50, 60]),
        ("0.0|1.0|9.0", "events", "missing_value", "x=9", [0, 1]),
        ("Aa|aa", "labels", "letter_case", "keep", ["Aa", "aa"]),
        ("p1|P1", "ids", "letter_case", "keep", ["p1", "P1"]),
        ("03/04/2015", "typed", "date_order", "dmy", ["2015-04-03"]),
        ("2015-04-03|2015-04-03|TBD", "typed", "missing_value", "TBD", ["2015-04-03"] * 2),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(read, cells, role, option, value, expected):
    with pytest.raises(InputError, match="--" + option.replace("_", "-")):
        read(cells, role)
    found = read(cells, role, **{option: value}).dropna()
    assert (found.astype(str) if found.dtype.kind == "M" else found).tolist() == expected


@pytest.mark.parametrize("cells", ["25 years|1 year|6 months", "22 kg/m2|31 kg/m2", "25|6 months"])
def test_units_are_not_taken_for_missing_values(read, cells):
    with pytest.raises(InputError, match="in one unit") as refusal:
        read(cells, "numbers")
    assert "missing" not in str(refusal.value)


def test_one_unit_of_time_is_read_and_noted(read):
    with collect_notes() as notes:
        found = read("25 years|1 Year|31y|40|NA|2.5 yrs old", "ages")
    np.testing.assert_array_equal(found, [25, 1, 31, 40, np.nan, 2.5])
    assert notes == ["The values of 'x' were read as numbers of years."]


@pytest.mark.parametrize("role", ["ids", "labels", "groups"])
def test_a_rounded_id_is_refused_in_every_role(read, role):
    with pytest.raises(InputError, match="rounded as a number"):
        read("2.00E+11|2.01E+11", role)
    assert read("200000000001|200000000002", role).nunique() == 2


def test_a_large_quantity_is_no_rounded_id(read):
    assert read("2.00E+11|2.5E+11", "typed").tolist() == [2e11, 2.5e11]


def test_a_note_says_what_was_merged(read):
    with collect_notes() as notes:
        assert read("F|F|female|M|M", "typed").tolist() == [*"FFFMM"]
    assert notes[0].endswith("read as one: 'female' as 'F'.")


def test_a_numbers_document_is_not_called_an_archive(tmp_path):
    (path := tmp_path / "a.numbers").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match=r"Apple Numbers.*as CSV"):
        read_table(path, TableReading())
