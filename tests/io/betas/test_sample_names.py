"""With samples in rows, the IDs name them in every format. The betas are simulated."""

import pandas as pd
import pytest

from pacebridge.core.errors import InputError
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.core.notes import collect_notes
from pacebridge.io.betas import open_betas
from pacebridge.rbridge.serialize import rds
from tests.io.betas.matrices import assert_same, simulated

FRAME = simulated()
PROBES = FRAME.index.tolist()
WIDE = FRAME.T.reset_index(drop=True).assign(
    age=[57.9, 42, 61, 70], sex=[*"MMFF"], kg=[70, 61, 85, 90]
)


@pytest.mark.parametrize("ids", [[3, 1, 2, 4], ["P3", "P1", "P2", "P4"]])
@pytest.mark.parametrize("before", ["id", "age id", "sex id", "kg id", "id age", "", "age"])
@pytest.mark.parametrize("form", ["csv", "write.csv", "to_csv", "parquet", "frame"])
def test_neither_row_numbers_nor_phenotypes_name_the_samples(tmp_path, form, before, ids):
    source = WIDE.assign(id=ids)[list(dict.fromkeys([*before.split(), *PROBES, "id"]))]
    if form == "parquet":
        source.to_parquet(source := tmp_path / "betas")
    elif form != "frame":
        source.index += form == "write.csv"
        source.to_csv(source := tmp_path / "betas", index=form != "csv")
    assert_same(open_betas(source).read(PROBES), FRAME.set_axis(list(map(str, ids)), axis=1))


def test_numeric_ids_in_front_outrank_other_text(read):
    for heading in ("person", ""):
        text = f"{heading},age,seen,cg00000001\n1001,50,May,0.1\n1007,60,June,0.2\n"
        assert read(text, ["cg00000001"]).samples.tolist() == ["1001", "1007"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,cg00000001\n57,0.1\n42,0.2\n", "no sample names"),
        ("bmi,cg00000001\n27.9,0.1\n22,0.2\n", "no sample names"),
        (",cg00000001,id,age\n1,0.1,2,50\n2,0.2,1,60\n", "'id'. Make that the first column"),
    ],
)
def test_names_that_cannot_be_found_are_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_samples_with_no_names_cannot_join_by_position(write):
    bare = pd.DataFrame(FRAME.to_numpy(), PROBES)
    matrix = b"".join(rds(NamedMatrix(FRAME.to_numpy(), PROBES, [])))
    for source in (bare, bare.T, write(matrix, "a.rds")):
        assert open_betas(source).samples.tolist() == [f"sample_{n}" for n in (1, 2, 3, 4)]


def test_a_note_names_the_annotation_that_is_left_out(read):
    with collect_notes() as notes:
        read("probe,A,Start,A Detection Pval\ncg00000001,0.1,0.2,0\n")
    assert notes[0].endswith("annotation, such as 'Start'.")
