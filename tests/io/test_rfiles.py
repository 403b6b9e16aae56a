"""The files in r_files/ were written by R, from make.R."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pacebridge.core.errors import InputError
from pacebridge.io.betas import open_betas
from pacebridge.io.r_files import rfiles
from pacebridge.io.r_files.rfiles import read_r_frame, read_r_objects
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table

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
        ("repeated.rds", "repeats the sample name 'A'"),
        ("two.RData", r"several objects \('betas', 'frame'\).*saveRDS"),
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


@pytest.mark.parametrize("reader", [read_r_frame, read_r_objects])
def test_other_files_and_large_ones_are_refused(reader, monkeypatch):
    with pytest.raises(InputError, match="not an R data file"):
        reader(FILES / "make.R")
    monkeypatch.setattr(rfiles, "LARGEST_R_FILE", 200)
    with pytest.raises(InputError, match="over 200 bytes"):
        reader(FILES / "matrix.rds")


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
        people$arm <- addNA(factor(c("low", NA, "high"), c("low", "high")))
        saveRDS(people, file)""",
        file=str(tmp_path / "people.rds"),
    )
    people = read_table(tmp_path / "people.rds", TableReading())
    assert people.labels("alive").fillna("").tolist() == ["TRUE", "", "FALSE"]
    assert people.dates("seen").astype("str").dropna().tolist() == ["2015-04-03", "1969-12-31"]
    assert people.labels("barcode").fillna("").tolist() == [str(2**53 + 1), "7", ""]
    assert people.dates("born").astype("str").dropna().tolist() == ["1950-12-31", "2003-02-01"]
    assert people.numbers("z").tolist() == [-1, 0, 1]
    assert people.numbers("death.time").tolist() == [4, 5, 6]
    assert people.labels("arm").cat.codes.tolist() == [0, -1, 1]
