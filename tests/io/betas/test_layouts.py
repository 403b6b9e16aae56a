"""The layouts in which GEO, GDC and others hand out betas, and files that hold none."""

import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.core.notes import collect_notes
from pacebridge.io.betas import BetaReading, open_betas
from pacebridge.io.files import limits, streams
from tests.io.betas.matrices import as_text, assert_same, simulated

FRAME = simulated()
PLAIN = as_text(FRAME)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


PACKERS = {
    "zstd": streams.zstd.compress,
    "zip": lambda text: zipped({"b/": "", "b/betas.csv": text, "__MACOSX/b/._betas.csv": "x"}),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_zip_and_zstd_are_read_whole_and_within_the_limits(read, monkeypatch, packer):
    content = PACKERS[packer](PLAIN.encode())
    assert_same(read(content), FRAME)
    for end in range(4, len(content), 17):
        with pytest.raises(InputError, match="damaged or cut short"):
            read(content[:end])
    monkeypatch.setattr(limits, "MATRIX_COLUMNS", 4)
    with pytest.raises(InputError, match="over 4 columns"):
        read(content)
    monkeypatch.setattr(limits, "MATRIX_LINE", 10)
    with pytest.raises(InputError, match="over 10 characters"):
        read(content)


def test_gdcs_files_of_one_sample_are_named_after_themselves(write):
    def one(sample, above="", beside=""):
        rows = (f"{probe}\t{beta!r}{beside}\n" for probe, beta in FRAME[sample].items())
        return above + "".join(rows)

    files = [
        write(one("S0"), "S0.methylation_array.sesame.level3betas.txt"),
        write(one("S1", "Composite Element REF\tBeta_value\tChromosome\n", "\tchr1"), "S1.txt"),
        write(one("S2", "Hybridization REF\tS2\nComposite Element REF\tBeta_Value\n"), "x.txt"),
        write(one("S3", '"S3"\n'), "write.table.txt"),
    ]
    assert_same(open_betas(files).read(), FRAME)


def test_tcgas_two_header_lines(read):
    betas = read(
        "Hybridization REF\tA\tA\tA\tB\tB\tB\n"
        "Composite Element REF" + "\tBeta_value\tGene_Symbol\tChromosome" * 2 + "\n"
        "cg00000001\t0.25\tRBL2\t1\tNA\tRBL2\t1\n"
        "cg00000002\t0.5\t\t16\t0.75\t\t16\n"
    )
    assert_same(betas, pd.DataFrame({"A": [0.25, 0.5], "B": [None, 0.75]}, FRAME.index[1:3]))


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "feather"])
def test_annotation_beside_the_betas_is_left_out(tmp_path, form):
    given = FRAME.assign(CHR=1, MAPINFO=12345, UCSC_RefGene_Name="A,B", Remarks="checked")
    given = given.iloc[:, [5, 0, 1, 2, 3, 4, 6, 7]]
    if form != "frame":
        getattr(given, f"to_{form}")(given := tmp_path / "betas")
    with collect_notes() as notes:
        assert_same(open_betas(given).read(), FRAME)
    assert "Left out 4" in notes[0]


@pytest.mark.parametrize(
    ("headings", "samples"),
    [
        (["A Beta", "A Detection Pval", "B Beta", "B Methylated signal"], ["A", "B"]),
        (["A.Beta", "B.Beta"], ["A", "B"]),
        (["A_beta", "A_pval"], ["A"]),
        (["TGF_alpha", "TGF_beta"], None),
        (["TGF_beta"], None),
        (["Methylated control", "Eugene", "Island 1"], None),
    ],
)
def test_a_measures_name_is_cut_from_a_samples(headings, samples):
    frame = pd.DataFrame(0.5, FRAME.index, headings)
    assert open_betas(frame).samples.tolist() == (samples or headings)


@pytest.mark.parametrize("packing", [sparse.csr_matrix, sparse.csc_matrix])
def test_a_sparse_anndata(tmp_path, monkeypatch, packing):
    import anndata

    frame = FRAME.mask(FRAME < 0.3, 0)
    data = anndata.AnnData(packing(frame.T.to_numpy()))
    data.var_names, data.obs_names = (side.astype(object) for side in frame.axes)
    data.write_h5ad(tmp_path / "betas")
    for given in (data, tmp_path / "betas"):
        assert_same(open_betas(given).read(frame.index[::2]), frame[::2])
    monkeypatch.setattr(limits, "MATRIX_VALUES", 5)
    with pytest.raises(InputError, match="over 5 values"):
        open_betas(tmp_path / "betas")


def test_a_phenotype_among_a_few_probes_is_not_trained_on(tmp_path):
    wide = simulated(10, 60).T.fillna(0.5).assign(pace=np.random.default_rng(1).uniform(0.8, 1, 60))
    wide.rename_axis("id").to_csv(path := tmp_path / "wide.csv")
    assert (
        "pace" not in pacebridge.train_clock(path, path, outcome="pace")["probes"]["probe"].tolist()
    )


def test_detection_p_values_alone_are_pointed_out():
    with collect_notes() as notes:
        open_betas(simulated(12) / 20).read()
        assert not notes
        open_betas(simulated(12) / 1e4).read()
    assert [(one.kind, "detection p-values" in one) for one in notes] == [("caution", True)]


@pytest.mark.parametrize("headings", [["A Methylated signal", "A Unmethylated signal"], ["M", "U"]])
def test_signals_are_refused_with_the_way_to_betas(headings):
    signals = pd.DataFrame([[900, 3000], [4500, 400]], FRAME.index[:2], headings)
    with pytest.raises(InputError, match=r"signals.*methylated / \(methylated \+ unmethylated"):
        open_betas(signals).read()
    betas = signals.iloc[:, 0] / (signals.sum(axis=1) + 100)
    assert open_betas(betas.rename("A")).read().values.tolist() == [[0.225], [0.9]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.bin", pickle.dumps([1]), "Python pickle.*to_parquet"),
        ("b.fst", b"\x81\x12\xf0\x07\1\0\0\0", "an fst file.*read_fst"),
        ("b.bin", b"\x0b\x0e\x0a\x0c\0\0\0\0", "a qs file.*qread"),
        ("b.idat.zst", streams.zstd.compress(b"IDAT\3\0\0\0"), "raw intensities.*minfi"),
        ("b.sav", b"$FL2@(#) IBM SPSS", "Save the matrix as CSV"),
        ("b.tar", b"a.txt" + bytes(500), "tar archive"),
        ("b.xlsx", zipped({"[Content_Types].xml": "", "xl/a": ""}), "workbook.*as CSV"),
        ("b.zip", zipped({"a.csv": PLAIN, "b.csv": PLAIN}), "'a.csv', 'b.csv'.*Unpack"),
        ("b.zip", zipped({"a.csv": PLAIN}, zipfile.ZIP_BZIP2), "unusual compression. Unpack"),
        ("b.zip", zipped({"b.parquet": FRAME.to_parquet()}), "compressed Parquet file. Unpack"),
        ("b.feather", b"ARROW1\0\0", "cannot be read as Feather"),
    ],
    ids=range(11),
)
def test_other_formats_are_refused_as_what_they_are(write, name, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        open_betas(write(content, name))
    assert "--encoding" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "advice", "options"),
    [
        (PLAIN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
        (as_text(FRAME, gap="failed"), "--missing-value", {"missing_value": ["failed"]}),
        (as_text(FRAME, gap="-9"), "--missing-value", {"missing_value": ["-9"]}),
        (as_text(FRAME * 100), "use --scale percent", {"scale": "percent"}),
        (as_text(np.log2(FRAME / (1 - FRAME))), "use --scale m", {"scale": "m"}),
    ],
    ids=range(5),
)
def test_following_the_advice_gives_the_betas(write, content, advice, options):
    with pytest.raises(InputError, match=advice):
        open_betas(write(content)).read()
    betas = open_betas(write(content), BetaReading(**options)).read()
    np.testing.assert_allclose(betas.values, FRAME, rtol=1e-14)
