"""The files in r_files/ were written by R, from make.R."""

import gzip
import struct
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pacebridge.core.errors import InputError
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.io.betas import open_betas
from pacebridge.io.files import spill
from pacebridge.io.outputs.atomic import check_destination
from pacebridge.io.outputs.checksums import fingerprint
from pacebridge.io.r_files.rfiles import read_r_frame, read_r_objects
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table
from pacebridge.rbridge.serialize import rds
from tests.io.betas.matrices import assert_same, simulated

FILES = Path(__file__).parent / "r_files"
PROBES = ["cg00000001", "cg00000002", "cg00000003"]
MATRICES = ["matrix", "turned", "frame", "ids", "integer_names", "integer_row_names", "experiment"]


@pytest.mark.parametrize("name", [*(f"{name}.rds" for name in MATRICES), "workspace.RData"])
def test_each_kind_of_object_gives_the_same_betas(name):
    betas = open_betas(FILES / name).read()
    assert (betas.probes.tolist(), betas.samples.tolist()) == (PROBES, ["100000", "7"])
    assert_array_equal(betas.values, [[0.1, 0.4], [0.2, 0.5], [np.nan, 0.6]])


def test_a_frame_keeps_its_row_names_and_every_column():
    frame = read_r_frame(FILES / "repeated.rds")
    assert (frame.index.tolist(), frame.columns.tolist()) == (PROBES, ["A", "A"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("repeated.rds", "sample name 'A' is repeated"),
        ("two.RData", r"several objects \('betas', 'frame'\).*two.RData:betas"),
        ("intensities.rds", "the assays 'Meth', 'Unmeth'"),
        ("model.rda", "holds no matrix"),
    ],
)
def test_files_without_one_matrix_are_refused(name, message):
    with pytest.raises(InputError, match=message):
        open_betas(FILES / name).read()


def test_objects_keep_their_names_and_code_is_skipped():
    objects = read_r_objects(FILES / "model.rda")
    model = objects["model"]
    assert model["weights"]["clock"].to_dict() == {"cg1": 0.5, "cg2": -1}
    assert model["labels"].dropna().to_dict() == {"a": "x"}
    assert model["itself"] is model
    assert model["trap"] is objects["helper"] is None


def test_an_object_is_picked_by_name_and_its_file_stays_an_input(tmp_path):
    path = tmp_path / "two.rds"
    path.write_bytes((FILES / "two.RData").read_bytes())
    assert open_betas(f"{path}:frame").samples.tolist() == ["100000", "7"]
    assert read_table(f"{path}:betas", TableReading()).numbers("7").tolist() == [0.4, 0.5, 0.6]
    assert fingerprint(f"{path}:frame")["sha256"] == fingerprint(path)["sha256"]
    assert fingerprint(f"{path}:frame") != fingerprint(f"{path}:betas")
    with pytest.raises(InputError, match="overwrite the input"):
        check_destination(path, [f"{path}:frame"])


def test_another_file_is_refused():
    with pytest.raises(InputError, match="not an R data file"):
        read_r_objects(FILES / "make.R")


def integers(*values):
    return struct.pack(f">{len(values)}i", *values)


SEQUENCE = integers(238, 2, 1, 9, 14) + b"compact_intseq" + integers(254, 14, 3)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (integers(14, 2**31 - 1), "over 8,000,000,000 bytes of numbers"),
        (integers(14, -1, 2**20, 0), "over 8,000,000,000 bytes of numbers"),
        (integers(14, 900_000_000), "cut short"),
        (integers(14, -5), "damaged"),
        (integers(16, 2**31 - 1), "over 2,000,000,000 bytes of text"),
        (integers(16, 1, 9, 1_900_000_000), "cut short"),
        (integers(19, 2**31 - 1), "over 2,000,000,000 bytes of text"),
        (SEQUENCE + struct.pack(">3d", 1e9, 1, 1) + integers(254), "over 2,000,000,000 bytes"),
    ],
    ids=range(8),
)
def test_a_false_length_takes_no_memory(tmp_path, item, message):
    path = tmp_path / "false.rds"
    path.write_bytes(gzip.compress(b"X\n" + integers(2, 0, 0) + item))
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        read_r_frame(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000_000


def test_lists_nested_without_end_are_refused(tmp_path):
    (tmp_path / "deep.rds").write_bytes(b"X\n" + integers(2, 0, 0) + integers(19, 1) * 30_000)
    with pytest.raises(InputError, match="damaged"):
        read_r_frame(tmp_path / "deep.rds")


def test_a_matrix_is_not_held_whole(tmp_path, monkeypatch):
    frame = simulated(5000, 800)
    matrix = NamedMatrix(frame.to_numpy(), frame.index, frame.columns)
    (tmp_path / "large.rds").write_bytes(b"".join(rds(matrix)))
    monkeypatch.setattr(spill, "MEMORY_BUDGET", 100_000)
    tracemalloc.start()
    betas = open_betas(tmp_path / "large.rds").read(frame.index[99::100])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(betas, frame[99::100])
    assert peak < frame.to_numpy().nbytes / 3


@settings(max_examples=150)
@given(st.sampled_from(["ids.rds", "experiment.rds", "workspace.RData"]), st.data())
def test_a_changed_byte_is_read_or_refused_but_never_a_traceback(tmp_path, name, data):
    content = bytearray(gzip.decompress((FILES / name).read_bytes()))
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    (tmp_path / name).write_bytes(content)
    with suppress(InputError):
        betas = open_betas(tmp_path / name).read()
        assert betas.values.shape == (len(betas.probes), len(betas.samples))


@given(st.sampled_from(["matrix.rds", "ids.rds", "experiment.rds"]), st.booleans(), st.data())
def test_a_file_cut_short_is_refused(tmp_path, name, compressed, data):
    content = (FILES / name).read_bytes()
    content = content if compressed else gzip.decompress(content)
    path = tmp_path / name
    path.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(InputError):
        open_betas(path).read()


def test_a_real_summarized_experiment_equals_its_csv(reference_data):
    folder = reference_data / "dunedinpace"
    from_r, from_text = (
        open_betas(folder / f"example_betas.{end}").read() for end in ("rda", "csv.gz")
    )
    assert from_r.probes.equals(from_text.probes)
    assert from_r.samples.equals(from_text.samples)
    assert_allclose(from_r.values, from_text.values, rtol=1e-14)


@pytest.mark.r
def test_columns_that_data_table_scale_and_survival_make(r_code, tmp_path):
    r_code(
        """
        people <- data.frame(alive = c(TRUE, NA, FALSE))
        people$seen <- structure(c(16528L, NA, -1L), class = c("IDate", "Date"))
        bits <- as.raw(c(1, 0, 0, 0, 0, 0, 32, 0, 7, rep(0, 7), rep(0, 7), 128))
        people$barcode <- structure(readBin(bits, 0, 3, endian = "little"), class = "integer64")
        people$born <- strptime(c("31/12/1950", NA, "01/02/2003"), "%d/%m/%Y")
        people$z <- scale(c(10, 20, 30))
        people$death <- survival::Surv(c(4, 5, 6), c(1, 0, 1))
        saveRDS(people, file)""",
        file=str(tmp_path / "people.rds"),
    )
    people = read_table(tmp_path / "people.rds", TableReading())
    assert people.labels("alive").fillna("").tolist() == ["TRUE", "", "FALSE"]
    assert people.times("seen").astype("str").dropna().tolist() == ["2015-04-03", "1969-12-31"]
    assert people.labels("barcode").fillna("").tolist() == [str(2**53 + 1), "7", ""]
    assert people.times("born").astype("str").dropna().tolist() == ["1950-12-31", "2003-02-01"]
    assert people.numbers("z").tolist() == [-1, 0, 1]
    assert people.numbers("death.time").tolist() == [4, 5, 6]
