import bz2
import csv
import gzip
import lzma
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.io.betas import BetaReading, cut_suffix, open_betas
from pacebridge.io.files import limits
from tests.io.betas.matrices import as_text, assert_same, simulated

FRAME = simulated()


def forms(frame):
    plain = as_text(frame)
    return {
        "plain": plain,
        "tabs": as_text(frame, "\t"),
        "decimal commas": as_text(frame, ";", decimal=","),
        "quoted decimal commas": as_text(frame, decimal=","),
        "all quoted": as_text(frame, quoting=csv.QUOTE_ALL),
        "write.table": as_text(frame, " ", corner=None),
        "short header": as_text(frame, "\t", corner=None),
        "empty corner": as_text(frame, corner=""),
        "byte-order mark": "\ufeff" + as_text(frame, quoting=csv.QUOTE_ALL),
        "crlf": as_text(frame, end="\r\n"),
        "cr": as_text(frame, end="\r"),
        "no final newline": plain.rstrip(),
        "padded": plain.replace(",", " , "),
        "empty rows": plain.replace("\n", "\n\n,,,,\n"),
        "trailing delimiters": plain.replace("\n", ",,\n"),
        "trailing delimiter in rows": plain.replace("\n", ",\n").replace(",\n", "\n", 1),
        "title": "Betas of the cohort, 2020\n\n" + plain,
        "padded title": "Betas,,,,\n,,,,\n" + plain,
        "comment": "# exported; normalised\n" + plain,
        "excel hint": "sep=;\n" + as_text(frame, ";"),
        "illumina": "[Header]\nGSGX Version,1.9.0\nNormalization,none\n[Data]\n" + plain,
        "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(plain.splitlines())),
        "names last": "".join(
            f"{values},{name}\n" for name, values in (n.split(",", 1) for n in plain.splitlines())
        ),
        "gzip": gzip.compress(plain.encode()),
        "bzip2": bz2.compress(plain.encode()),
        "xz": lzma.compress(plain.encode()),
        **{f"gap {gap!r}": as_text(frame, gap=gap) for gap in ["", ".", "NaN", "null", "#N/A"]},
    }


@pytest.mark.parametrize("form", forms(FRAME))
@pytest.mark.parametrize("turned", [False, True])
def test_ordinary_variations_give_the_same_matrix(read, form, turned):
    content = forms(FRAME.T if turned else FRAME)[form]
    assert_same(read(content), FRAME)
    assert_same(read(content, FRAME.index[[4, 1]]), FRAME.iloc[[1, 4]])


@pytest.mark.parametrize("names", [["007", "7", "1e3", "1.10"], ["a,b", 'c"d', "Zoë", "NA"]])
@pytest.mark.parametrize("turned", [False, True])
def test_sample_names_stay_text(read, names, turned):
    frame = FRAME.set_axis(names, axis="columns")
    assert_same(read("Title\n" + as_text(frame.T if turned else frame)), frame)


@given(st.floats(1e-9, 1), st.sampled_from([-1, 0, 1]))
def test_decimals_beside_a_rounding_boundary_are_rounded_correctly(read, low, side):
    middle = Decimal(low) + (Decimal(np.nextafter(low, 2)) - Decimal(low)) / 2
    text = f"{middle + side * Decimal('1e-27'):f}"
    assert read(f"probe,A\ncg00000001,{text}\n").values[0, 0] == float(text)


@pytest.mark.parametrize(
    ("probe", "cut"),
    [
        ("cg00000029_TC21", "cg00000029"),
        ("cg00000029_BO110", "cg00000029"),
        ("ch.1.123F_BC11", "ch.1.123F"),
        ("ch.1.123F", "ch.1.123F"),
        ("ctl_10609447_NEGATIVE", "ctl_10609447_NEGATIVE"),
        ("chr1_12345", "chr1_12345"),
    ],
)
def test_only_a_design_suffix_is_cut(probe, cut):
    assert cut_suffix(probe) == cut


@pytest.mark.parametrize("turned", [False, True])
def test_replicates_come_back_raw_and_in_file_order(read, turned):
    names = [
        "cg00000002_TC21",
        "chr1_12",
        "cg00000001",
        "cg00000002_BC22",
        "cg00000001",
        "cg000000020",
    ]
    frame = FRAME.set_axis(names)
    betas = read(as_text(frame.T if turned else frame), ["cg00000001", "cg00000002", "chr1"])
    assert_same(betas, frame.iloc[[0, 2, 3, 4]])


@pytest.mark.parametrize("heading", ["Detection Pval", "{}.Detection Pval", "Detection.Pval.1"])
@pytest.mark.parametrize("turned", [False, True])
def test_detection_p_values_are_left_out_with_a_note(read, heading, turned):
    both = FRAME.iloc[:, [0, 0, 1, 1]] * [1, 0, 1, 0]
    both.columns = ["S0", heading.format("S0"), "S1", heading.format("S1")]
    with collect_notes() as notes:
        assert_same(read(as_text(both.T if turned else both)), FRAME.iloc[:, :2])
    assert "Left out 2" in notes[0]


def test_a_genome_studio_report_gives_its_betas(read):
    betas = read(
        "[Header]\nGSGX Version\t1.9.0\n[Sample Methylation Profile]\n"
        "Index\tTargetID\tA.AVG_Beta\tA.Intensity\tB.AVG_Beta\tB.Intensity\tCHR\n"
        "1\tcg00000001\t0.25\t5123\t0.5\t4000\tX\n"
    )
    assert (betas.samples.tolist(), betas.values.tolist()) == (["A", "B"], [[0.25, 0.5]])


def test_sample_data_beside_the_probes_is_ignored(read):
    text = "id,sex,age,cg00000001,cg00000002\n1001,F,61,0.1,0.2\n1002,M,70,0.3,0.4\n"
    betas = read(text, ["cg00000002"])
    assert (betas.samples.tolist(), betas.values.tolist()) == (["1001", "1002"], [[0.2, 0.4]])
    assert read(text).probes.tolist() == ["cg00000001", "cg00000002"]


def test_positions_may_stand_before_the_probe_ids(read):
    betas = read("chr,position,probe,A\nchr1,15865,cg00000001,0.25\n")
    assert (betas.probes.tolist(), betas.values.tolist()) == (["cg00000001"], [[0.25]])


def test_probe_columns_may_be_in_capitals(read):
    betas = read("ID,CG00000001,CH.1.123F\nA,0.1,0.2\n", ["cg00000001", "ch.1.123F"])
    assert betas.probes.tolist() == ["cg00000001", "ch.1.123F"]


def test_other_ids_are_in_rows_unless_something_says_otherwise(write):
    frame = FRAME.set_axis([f"chr1_{number}" for number in range(6)])
    assert_same(open_betas(write(as_text(frame))).read(), frame)
    turned = write(as_text(frame.T))
    assert_same(open_betas(turned, BetaReading(probes_in="columns")).read(), frame)
    assert_same(open_betas(turned, expected=["chr1_5"]).read(), frame)
    with pytest.raises(InputError, match="--probes-in columns"):
        open_betas(turned).read(["chr1_5"])


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_needs_its_flag(read, encoding):
    frame = FRAME.rename(columns={"S0": "Zoë"})
    with pytest.raises(InputError, match="--encoding"):
        read(as_text(frame).encode(encoding))
    assert_same(read(as_text(frame).encode(encoding), encoding=encoding), frame)


def test_further_gap_words_and_codes(read):
    betas = read("probe,A,B,C\ncg00000001,-999,failed,0.5\n", missing_value=["-999", "failed"])
    assert np.isnan(betas.values).tolist() == [[True, True, False]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no matrix"),
        ("probe,A\n", "holds no matrix"),
        (gzip.compress(b"\n" * 10**7, mtime=0), "holds no matrix"),
        ("probe\ncg00000001\n", "only one column"),
        ("cg00000001,0.1,0.3\ncg00000002,0.2,0.3\n", "line 1: the values have no header"),
        (
            "[Header]\nSamples,3\n[Data]\nsite1,0.1\nsite2,0.2\n",
            "line 4: .* no header",
        ),
        ("site1,0.1,0.3\nsite2,0.2,0.3\n", "line 1: the values have no header"),
        ("cg00000001,cg00000002\n0.1,0.2\n", "no sample names"),
        ("cg00000001,cg00000002,age\n0.1,0.2,61\n", "no sample names"),
        ("A,probe,B\n0.1,cg00000001,0.2\n", "probe IDs in column 2, among the values"),
        ("probe,A,A\ncg00000001,0.1,0.2\n", "sample name 'A' is repeated"),
        ("id,cg00000001\nA,0.1\nA,0.2\n", "sample name 'A' is repeated"),
        ("id,cg00000001\nA,0.1\n,0.2\n", "line 3: ',0.2' is not a name"),
        ("probe,A,,C\ncg00000001,0.1,0.2,0.3\n", "column 3 has values but no name"),
        ("probe,A,B\ncg00000001,0.1,<0.2\n", "line 2, column 'B': '<0.2' is not a number"),
        ("probe,A,B\ncg00000001,0,1,0,2\n", "line 2: there are 4 values"),
        ("probe,A,B\ncg00000001,0.1,0.2\ncg00000002,0.1", "line 3: there is 1 value,"),
        ("probe,A,B\ncg00000001,0.1,0.2\ncg000", "line 3: 'cg000' is not a name"),
        ('probe,A\n"cg00000001,0.1\ncg00000002,0.2\n', "line 2"),
        ("probe,A\ncg00000001,0.1\nprobe,B\ncg00000001,0.2\n", "another table's header"),
        ("well,A,B,C\nplate,x,y,z\ncg00000001,0.1,0.2,0.3\n", "second header line"),
        ("ID_REF,A,C\ncg00000001,0.1,0.2,0.3\n", "Add the name that is missing"),
        ("A,B\ncg00000001,0.1,\n", "'A' may name the IDs or a sample"),
        (gzip.compress(as_text(simulated(500)).encode(), mtime=0)[:-30], "damaged or cut short"),
        (b"PK\x03\x04", "damaged or cut short"),
        (b"PAR1", "cannot be read as Parquet"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_bad_files_are_refused_with_their_cause(read, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content, ["cg00000001"])
    assert "betas.csv" in str(refusal.value)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv cannot be read"):
        open_betas(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        open_betas(tmp_path)


@pytest.mark.parametrize(("limit", "value"), [("MATRIX_LINE", 50), ("MATRIX_COLUMNS", 4)])
@pytest.mark.parametrize("delimiter", ", ")
def test_limits_are_met_on_opening(write, monkeypatch, limit, value, delimiter):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"over {value} c.*the limit"):
        open_betas(write(as_text(FRAME, delimiter)))


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_among_illumina_ids_another_name_is_no_probe(tmp_path, form, turned):
    names = ["pace", "cg00000001", "ch.2.30415474F", "smoker", "cg00000002_TC21"]
    frame = pd.DataFrame({"A": [1.1, 0.1, 0.2, 0, 0.3], "B": [0.9, 0.4, 0.5, 1, 0.6]}, names)
    frame.index.name = "probe"
    source = frame.T if turned else frame
    if form != "frame":
        getattr(source, f"to_{form}")(source := tmp_path / "betas")
    with collect_notes() as notes:
        betas = open_betas(source).read()
    assert betas.values.tolist() == [[0.1, 0.4], [0.2, 0.5], [0.3, 0.6]]
    assert notes == ["Not read as probes, since they are not Illumina IDs: 'pace', 'smoker'."]
    assert open_betas(source).read(["smoker"]).values.tolist() == [[0, 1]]


def test_names_of_another_kind_are_all_probes(read):
    assert len(read("site,A\nchr1:100,0.1\nELOVL2,0.2\n").probes) == 2


def test_a_phenotype_below_a_blank_corner_is_not_taken_for_the_header(read):
    with pytest.raises(InputError, match="second header line"):
        read(",A,B\npace,1.1,1.2\ncg00000001,0.1,0.2\ncg00000002,0.3,0.4\n")


@pytest.mark.parametrize("names", [["a", "Sample\nB", "c"], ["a\n1", "b\n2"], ["a", "b", "c\nd"]])
def test_a_heading_may_have_a_line_break(read, names):
    frame = simulated().iloc[:, : len(names)].set_axis(names, axis=1)
    assert_same(read(frame.rename_axis("probe").to_csv()), frame)


@pytest.mark.parametrize("place", [0, 2])
def test_a_line_break_in_a_row_is_named_as_the_cause(read, place):
    frame = simulated().iloc[:, :2]
    frame.insert(place, "Gene_Symbol", ["AB" if row != 1 else "A;\nB" for row in range(len(frame))])
    with pytest.raises(InputError, match="Remove any line break inside a cell"):
        read(frame.rename_axis("probe").to_csv())


def test_tables_that_r_appended_never_mix_two_samples(read):
    frame = simulated(80).iloc[:, :2]

    def appended(first, second):
        return "".join(one.to_csv(sep="\t", index_label=False) for one in (first, second))

    assert_same(read(appended(frame[:40], frame[40:])), frame)
    with pytest.raises(InputError, match="another table's header"):
        read(appended(frame[:40], frame.iloc[40:, ::-1]))
    with pytest.raises(InputError, match="repeats most of its probes"):
        read(appended(frame, frame.add_prefix("other")))
