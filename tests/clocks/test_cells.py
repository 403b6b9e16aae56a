from math import nan

import numpy as np
import pandas as pd
import pytest

from pacebridge import InputError, estimate_cells
from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.clocks.named_references import locate
from tests.recorded import FIXTURES

PROBES = [f"cg{n:08d}" for n in range(3)]
PURE = pd.DataFrame(np.eye(3), PROBES, ["a", "b", "c"])


@pytest.mark.parametrize(
    ("betas", "total", "fractions"),
    [
        ([0.8, 0.4, -0.1], "free", [0.8, 0.4, 0]),
        ([0.8, 0.4, -0.1], "at_most_one", [0.7, 0.3, 0]),
        ([0.4, 0.2, 0.1], "at_most_one", [0.4, 0.2, 0.1]),
        ([0.4, 0.2, 0.1], "one", [0.5, 0.3, 0.2]),
    ],
)
def test_projection_by_hand(betas, total, fractions, engine):
    data = pd.DataFrame({"s": betas}, PROBES)
    row = estimate_cells(data, reference=PURE, total=total, engine=engine).table.iloc[0]
    assert row[["a", "b", "c"]].tolist() == pytest.approx(fractions, abs=1e-12)
    assert row["rmse"] == pytest.approx(np.sqrt(np.mean(np.subtract(betas, fractions) ** 2)))


def assert_recovers_mixtures(path, engine):
    reference = pd.read_csv(path, index_col=0)
    random = np.random.default_rng(0)
    truth = random.dirichlet(np.full(reference.shape[1], 0.5), 20)
    mixed = (reference @ truth.T).mask(random.random((len(reference), 20)) < 0.05)
    table = estimate_cells(mixed[::-1], reference=path, engine=engine).table
    np.testing.assert_allclose(table[reference.columns], truth, rtol=0, atol=1e-10)


def test_simulated_mixtures_are_recovered(engine):
    assert_recovers_mixtures(FIXTURES / "cells" / "reference.csv", engine)


def test_mixtures_of_real_blood_cells_are_recovered(reference_data, engine):
    assert_recovers_mixtures(reference_data / "cellref_idol6_epic.csv.gz", engine)


def test_a_sample_needs_probes_that_tell_the_types_apart(engine):
    data = pd.DataFrame({"whole": [0.5, 0.3, 0.2], "gap": [0.5, 0.3, nan]}, PROBES)
    table = estimate_cells(data, reference=PURE, min_coverage=0, engine=engine).table
    assert table["status"].tolist() == ["ok", "too few probes observed"]
    with pytest.raises(InputError, match="made for this array"):
        estimate_cells(data[["gap"]], reference=PURE, engine=engine)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        (PURE * 100, "holds no beta"),
        (PURE.replace(1, nan), "holds no beta"),
        (PURE.assign(c=PURE["a"]), "do not tell its cell types apart"),
        (PURE[["a"]], "two cell types"),
        (PURE.rename(columns={"a": "status"}), "none called"),
    ],
)
def test_faulty_references_are_refused(reference, cause):
    with pytest.raises(InputError, match=cause):
        estimate_cells(PURE, reference=reference)


def test_noise_makes_no_absent_cell_type_appear(reference_data):
    """Simulated: pure neutrophils of the real reference, measured with an SD of 0.02."""
    path = reference_data / "cellref_idol6_epic.csv.gz"
    reference = pd.read_csv(path, index_col=0)
    noise = np.random.default_rng(0).normal(0, 0.02, (len(reference), 200))
    noisy = pd.DataFrame(noise, reference.index).add(reference["Neu"], axis=0).add_prefix("s")
    table = estimate_cells(noisy, reference=path).table
    assert table[reference.columns.drop("Neu")].max(axis=None) < 0.02
    assert table["rmse"].mean() == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize("name", ["blood", "blood-epic", "blood12-epic"])
def test_bundled_references_find_neutrophils_in_typical_blood(name):
    table = estimate_cells(blood_medians().to_frame(), reference=name, min_coverage=0.4).table
    assert 0.5 < table["Neu"].item() < 0.7  # the clinical range is about 40% to 70%
    assert table["rmse"].item() < 0.05


@pytest.mark.parametrize("method", ["cp", "rpc"])
def test_what_is_no_blood_gets_no_fractions(method, engine):
    blood = pd.read_csv(locate("blood", "cells"), index_col=0)
    noise = np.random.default_rng(0).random((2, len(blood)))
    data = pd.DataFrame({"noise": noise[0], "flat": 0.5, "blood": blood["Neu"] + noise[1] / 100})
    result = estimate_cells(data.assign(zero=0.0), method=method, engine=engine)
    assert [note[:6] for note in result.notes if note.kind == "caution"] == ["3 of 4"]
    zero = {"cp": "total far from 1", "rpc": "no mixture fits"}[method]
    assert result.table["status"].tolist() == [*["no mixture fits"] * 2, "ok", zero]
    assert result.table["Neu"].tolist() == pytest.approx([nan, nan, 1, nan], abs=0.01, nan_ok=True)
    assert set(estimate_cells(data, total="one", max_rmse=1).table["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("data", "reference"), [("gse42861_subset", "dhs7"), ("mixtures12_simulated", "blood12_epic")]
)
def test_rpc_equals_epidish(data, reference, reference_data, engine):
    folder = reference_data / "catalogue"
    recorded = pd.read_csv(folder / "expected_epidish.csv.gz")
    recorded = recorded[(recorded["data"] == data) & (recorded["method"] == "RPC")]
    expected = recorded.pivot(index="sample", columns="cell", values="fraction")
    table = estimate_cells(
        folder / f"{data}_betas.csv.gz",
        reference=folder / f"cellref_epidish_{reference}.csv.gz",
        method="rpc",
        engine=engine,
    ).table.set_index("sample")
    assert len(expected) == len(table)
    np.testing.assert_allclose(table.loc[expected.index, expected.columns], expected, 0, 1e-11)
