import gzip
import pickle
import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadr
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pacebridge.core.errors import InputError, PacebridgeError
from pacebridge.io.betas import BetaReading, open_betas, source
from pacebridge.io.files import limits, spill
from tests.io.betas.matrices import as_text, assert_same, simulated

FRAME = simulated()
FILES = ["csv", "gz", "parquet", "polars parquet", "feather", "rds", "h5ad"]
FORMS = [*FILES, "pandas", "id column", "nullable", "text", "polars", "anndata"]


def in_form(frame, form, path):
    labelled = frame.rename_axis("id").reset_index()
    match form:
        case "csv":
            path.write_text(as_text(frame))
        case "gz":
            path.write_bytes(gzip.compress(as_text(frame, "\t").encode()))
        case "parquet":
            frame.to_parquet(path)
        case "polars parquet":
            pl.from_pandas(labelled).write_parquet(path)
        case "feather":
            frame.to_feather(path)
        case "rds":
            pyreadr.write_rds(path, labelled, compress="gzip")
        case "h5ad" | "anndata":
            import anndata

            data = anndata.AnnData(frame.to_numpy())
            data.obs_names, data.var_names = (side.astype(object) for side in frame.axes)
            if form == "anndata":
                return data
            data.write_h5ad(path)
        case "polars":
            return pl.from_pandas(labelled)
        case _:
            nullable, text = frame.astype("Float64"), frame.astype("str")
            return {"pandas": frame, "id column": labelled, "nullable": nullable, "text": text}[
                form
            ]
    return path


def assert_all_readings(betas, wanted, expected, size=2):
    assert betas.samples.tolist() == expected.columns.tolist()
    assert_same(betas.read(wanted), expected)
    with betas.sample_blocks(wanted, size) as blocks:
        for _ in range(2):
            starts = range(0, expected.shape[1], size)
            for start, block in zip(starts, blocks, strict=True):
                assert_same(block, expected.iloc[:, start : start + size])
    pasted = np.full(expected.shape, np.nan)
    for chunk in betas.chunks(wanted):
        columns = chunk.first_sample + np.arange(len(chunk.samples))
        assert chunk.samples.equals(betas.samples[columns])
        cells = np.ix_(expected.index.get_indexer(chunk.probes), columns)
        assert np.isnan(pasted[cells]).all()
        pasted[cells] = chunk.values
    assert_array_equal(pasted, expected.to_numpy())


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8)
@given(st.data())
def test_format_orientation_and_order_never_change_the_values(tmp_path_factory, form, data):
    frame = simulated(data.draw(st.integers(1, 9)), data.draw(st.integers(1, 5)))
    frame = frame.loc[*(data.draw(st.permutations(side.tolist())) for side in frame.axes)]
    wanted = data.draw(st.none() | st.sets(st.sampled_from([*frame.index, "cg99999999"])))
    path = tmp_path_factory.mktemp("forms") / "betas"
    betas = open_betas(in_form(frame.T if data.draw(st.booleans()) else frame, form, path))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "TILE_VALUES", data.draw(st.sampled_from([1, 7, 1000])))
        patch.setattr(spill, "MEMORY_BUDGET", data.draw(st.sampled_from([1, 10_000])))
        expected = frame if wanted is None else frame[frame.index.isin(wanted)]
        assert_all_readings(betas, wanted, expected, data.draw(st.integers(1, 6)))


@pytest.mark.parametrize("form", FILES)
def test_a_source_of_files_can_be_sent_to_a_worker(tmp_path, form):
    frame = simulated(6, 500)
    paths = [in_form(frame.iloc[:, n::2], form, tmp_path / f"{n}") for n in range(2)]
    parts = pickle.loads(pickle.dumps(open_betas(paths))).parts
    assert [part.origin for part in parts] == [str(path) for path in paths]
    assert_same(parts[1].read(), frame.iloc[:, 1::2])
    assert frame.iloc[0, 1].tobytes() not in pickle.dumps(parts[1])


def test_files_stand_side_by_side_with_probes_matched_by_name(write):
    left, right = FRAME.iloc[:5, :1], FRAME.iloc[:0:-1, 1:]
    betas = open_betas([write(as_text(left), "a.csv"), write(as_text(right.T), "b.csv")])
    assert_all_readings(betas, None, left.join(right, how="outer"))


def test_replicates_pair_off_across_files():
    left = pd.DataFrame({"A": [0.1, 0.2, 0.3]}, ["cg00000001", "cg00000002", "cg00000001"])
    right = pd.DataFrame({"B": [0.4, 0.5, 0.6]}, ["cg00000002", "cg00000002", "cg00000001"])
    betas = open_betas([left, right]).read()
    assert betas.probes.tolist() == [*left.index, "cg00000002"]
    assert_array_equal(betas.values.T, [[0.1, 0.2, 0.3, np.nan], [0.6, 0.4, np.nan, 0.5]])


def test_files_that_divide_the_probes_are_stacked(write):
    paths = [write(as_text(FRAME[:2]), "a.csv"), write(as_text(FRAME[2:].T), "b.csv")]
    betas = open_betas(paths)
    assert_all_readings(betas, None, FRAME)
    assert betas.parts == (betas,)


@pytest.mark.parametrize(
    ("second", "message"),
    [(FRAME, "Give each file once"), (FRAME.iloc[:, 3:], "sample name 'S3' is repeated")],
)
def test_a_sample_in_two_files_is_refused(second, message):
    with pytest.raises(InputError, match=message):
        open_betas([FRAME, second]).read()


def test_bare_arrays_take_names_from_the_options():
    reading = BetaReading(probe_names=FRAME.index, sample_names=FRAME.columns.to_numpy())
    values = FRAME.to_numpy()
    for array in (values, values.T, np.ma.masked_equal(np.nan_to_num(values, nan=9), 9)):
        assert_same(open_betas(array, reading).read(), FRAME)
    assert open_betas(values, BetaReading(probe_names=FRAME.index)).samples[0] == "sample_1"
    with pytest.raises(InputError, match="probe_names"):
        open_betas(values)
    with pytest.raises(InputError, match="Give one name for each"):
        open_betas(values[1:], reading)


def test_betas_are_not_rescaled_again():
    assert_same(open_betas(open_betas(FRAME).read(), BetaReading(scale="m")).read(), FRAME)


@pytest.mark.parametrize("form", ["id column", "polars", "parquet", "polars parquet", "rds"])
@pytest.mark.parametrize("ids", [[1001, 1002, 1003, 1004], [9.0, 3.0, 5.0, 100000.0]])
def test_numeric_sample_ids_name_the_samples(tmp_path, form, ids):
    betas = open_betas(in_form(FRAME.T.set_axis(ids), form, tmp_path / "betas")).read()
    assert_same(betas, FRAME.set_axis([f"{id_:.0f}" for id_ in ids], axis="columns"))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "No beta matrix"),
        ({"A": [0.5]}, "type dict"),
        (pd.DataFrame(), "is empty"),
        (FRAME[:0], "is empty"),
        (pl.from_pandas(FRAME), "no column that names its rows"),
        (FRAME.assign(S1="high"), "column 'S1': 'high' is not a number"),
        (FRAME.assign(S1=True), "column 'S1': 'True' is not a number"),
        (FRAME.set_index("S0", append=True), "MultiIndex"),
        (FRAME.rename(index={"cg00000001": None}), "probe with no name"),
    ],
)
def test_what_is_no_matrix_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        open_betas(given).read()


def test_the_callers_memory_is_shared_only_for_reading():
    values = FRAME.to_numpy(copy=True)
    betas = open_betas(values, BetaReading(probe_names=FRAME.index))
    with betas.sample_blocks(FRAME.index, 3) as blocks:
        for view in (blocks[0], next(betas.chunks())):
            assert np.shares_memory(view.values, values)
            assert not view.values.flags.writeable
    betas.read().values[:] = 0
    assert values.flags.writeable
    assert_array_equal(values, FRAME)


def test_sample_blocks_keep_little_in_memory_and_nothing_on_the_disk(write, tmp_path, monkeypatch):
    frame = simulated(500, 500).round(2)
    betas = open_betas(write(as_text(frame)))
    monkeypatch.setattr(source, "TILE_VALUES", 10_000)
    monkeypatch.setattr("pacebridge.io.betas.text_matrix.WORTH_COMPILING", 0)  # from the first run
    monkeypatch.setattr(spill, "MEMORY_BUDGET", 100_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    betas.read(frame.index[:1])  # Libraries load before the measuring starts.
    tracemalloc.start()
    with betas.sample_blocks(None, 20) as blocks:
        total = sum(np.nansum(block.values) for block in blocks)
        assert [path.name for path in tmp_path.iterdir()] == ["betas.csv"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == pytest.approx(frame.sum(axis=None))
    assert peak < frame.to_numpy().nbytes


def test_no_room_for_the_temporary_file_is_a_message(write, tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BUDGET", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(PacebridgeError, match="TMPDIR"):
        open_betas(write(as_text(FRAME))).sample_blocks(None, 2)


@pytest.mark.parametrize("form", ["csv", "gz", "parquet"])
def test_only_a_whole_read_has_a_limit(tmp_path, monkeypatch, form):
    monkeypatch.setattr(limits, "MATRIX_VALUES", 20)
    betas = open_betas(in_form(FRAME, form, tmp_path / "betas"))
    with pytest.raises(InputError, match="over 20 values"):
        betas.read()
    assert_same(betas.read(FRAME.index[:5]), FRAME[:5])
    assert sum(chunk.values.size for chunk in betas.chunks()) == 24


def test_importing_the_readers_loads_no_parser():
    code = "import sys, pacebridge.io.betas; print({'polars', 'pyreadr'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_parquet_may_describe_its_columns_at_the_length_of_a_whole_array(tmp_path):
    """pandas wrote 238 MB about 485,000 columns, and Arrow stops at 100 MB unless it is told."""
    table = pa.Table.from_pandas(FRAME.T)
    with pq.ParquetWriter(tmp_path / "betas.parquet", table.schema) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"columns": " " * 110_000_000})
    assert_same(open_betas(tmp_path / "betas.parquet").read(), FRAME)
