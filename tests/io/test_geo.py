import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pacebridge.core.errors import InputError
from pacebridge.io.betas import open_betas
from pacebridge.io.files.formats import format_of
from pacebridge.io.files.geo import read_geo_samples
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table

# Simulated.
SERIES = """\
!Series_title\t"A study, simulated"

!Sample_title\t"the "first" one"\t"second"\t"third"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"age: 32"\t"sex: F"\t"age: 007"
!Sample_characteristics_ch1\t"sex: M"\t"title: Dr"\t"drawn: 10:30"
!Sample_characteristics_ch1\t"smoker"\t""
!Sample_description\t"a"\t"b"\t"c"
!Sample_description\t"d"\t""\t"c"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"cg00000001"\t0.1\tnull\t0.3
"cg00000002"\t0.4\t0.5\t
!series_matrix_table_end
"""


@pytest.fixture
def write(tmp_path):
    def to_file(text):
        path = tmp_path / "series_matrix.txt.gz"
        path.write_bytes(gzip.compress(text.encode()))
        return path

    return to_file


@pytest.mark.parametrize("text", [SERIES, "\ufeff" + SERIES.replace("\n", "\r\n")])
def test_a_series_matrix_is_a_sample_sheet_and_a_matrix(write, text):
    path = write(text)
    assert format_of(path) == "series matrix"
    assert read_geo_samples(path).fillna("-").to_dict("list") == {
        "geo_accession": ["GSM1", "GSM2", "GSM3"],
        "title": ['the "first" one', "second", "third"],
        "characteristics_ch1": ["smoker", "-", "-"],
        "characteristics_ch1_3": ["smoker", "-", "-"],
        "description": ["a; d", "b", "c"],
        "description_1": ["a", "b", "c"],
        "description_2": ["d", "-", "c"],
        "age": ["32", "-", "007"],
        "sex": ["M", "F", "-"],
        "characteristics_title": ["-", "Dr", "-"],
        "drawn": ["-", "-", "10:30"],
    }
    betas = open_betas(path).read()
    assert betas.samples.tolist() == ["GSM1", "GSM2", "GSM3"]
    assert_array_equal(betas.values, [[0.1, np.nan, 0.3], [0.4, 0.5, np.nan]])


def test_a_plain_table_is_no_series_matrix(write):
    assert format_of(write("Series_title,x\n1,2\n")) == "text"


def test_a_series_without_betas_points_to_its_supplement(write):
    path = write("".join(line for line in SERIES.splitlines(True) if "cg0" not in line))
    assert len(read_geo_samples(path)) == 3
    with pytest.raises(InputError, match="supplementary files"):
        open_betas(path)


def test_a_series_cut_between_lines_is_refused(write):
    with pytest.raises(InputError, match="ends before its !series_matrix_table_end"):
        open_betas(write(SERIES.split('"cg00000002"')[0])).read()
    with pytest.raises(InputError, match="ends before its !series_matrix_table_begin"):
        read_geo_samples(write(SERIES.split("!Sample_description")[0]))


def test_a_line_with_too_many_entries_is_refused(write):
    with pytest.raises(InputError, match="!Sample_title has 4 entries for 3 samples"):
        read_geo_samples(write(SERIES.replace('"second"', '"sec\tond"')))


WORDS = st.text("ab (=,;\"'é!", min_size=1, max_size=6).filter(lambda word: word == word.strip())
PEOPLE = st.lists(
    st.dictionaries(WORDS, WORDS | st.just("a: b"), max_size=4), min_size=1, max_size=4
)


@given(PEOPLE)
def test_characteristics_are_found_in_whichever_line_they_stand(write, people):
    lines = ["\t".join(["!Sample_geo_accession", *(f'"GSM{n}"' for n in range(len(people)))])]
    for at in range(4):
        cells = (": ".join([*person.items(), ()][min(at, len(person))]) for person in people)
        lines.append("\t".join(["!Sample_characteristics_ch1", *(f'"{cell}"' for cell in cells)]))
    sheet = read_geo_samples(write("\n".join([*lines, "!series_matrix_table_begin"])))
    assert [row.dropna().to_dict() for _, row in sheet.iloc[:, 1:].iterrows()] == people


@given(st.integers(0, len(SERIES)), st.integers(0, 30), st.text('"\t\n\r!:_ \0', max_size=3))
def test_damage_is_read_or_refused_but_never_a_traceback(write, start, length, inserted):
    path = write(SERIES[:start] + inserted + SERIES[start + length :])
    with suppress(InputError):
        assert read_geo_samples(path).columns.is_unique
    with suppress(InputError):
        assert open_betas(path).read().samples.is_unique


def test_a_real_series(reference_data):
    path = reference_data / "gse41169_series_matrix.txt.gz"
    sheet = read_geo_samples(path)
    assert sheet["age"].tolist() == ["32", "24", "65", "25", "32"]
    assert sheet["cancer type (icd-10)"].notna().tolist() == [False, False, True, False, True]
    betas = open_betas(path).read(["cg00001747"])
    assert betas.samples.tolist() == sheet["geo_accession"].tolist()
    assert betas.values[0, -1] == 0.06418935


@pytest.mark.parametrize("end", ["\r", "\n", "\r\n"])
def test_a_line_break_within_a_cell_loses_nothing(write, end):
    sheet = read_geo_samples(write(SERIES.replace("age: 32", f"age: 32{end}")))
    assert sheet["age"].dropna().tolist() == ["32", "007"]


def test_an_age_with_its_unit_is_a_number(write):
    text = SERIES.replace("age: 32", "age: 32 years").replace("age: 007", "age: 7 years")
    assert_array_equal(read_table(write(text), TableReading()).typed("age"), [32, np.nan, 7])
