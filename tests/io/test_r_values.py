"""Live R writes the files, and we read them as R does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.io.betas import open_betas
from pacebridge.io.r_files.rfiles import read_r_frame, read_r_objects

pytestmark = [pytest.mark.r, pytest.mark.filterwarnings("error::RuntimeWarning")]
KINDS = {"logical": "b", "integer": "if", "double": "f", "raw": "u", "complex": "c"}
UNITS = {"Date": "1D", "IDate": "1D", "POSIXct": "1s"}


def assert_as_in_r(column, account):
    kind, levels, *cells = account.split("\t")
    assert column.isna().tolist() == [cell == "NA" for cell in cells]
    column, cells = column.dropna(), [cell for cell in cells if cell != "NA"]
    if kind == "character":
        assert column.dtype == "str"
        assert column.tolist() == [bytes.fromhex(cell).decode() for cell in cells]
        return
    if kind in ("factor", "ordered"):
        assert ";".join(level.encode().hex() for level in column.cat.categories) == levels
        assert column.cat.ordered == (kind == "ordered")
        column = column.cat.codes + 1
    elif kind in UNITS:
        column = (column - pd.Timestamp(0).as_unit("us")) / pd.Timedelta(UNITS[kind])
    else:
        assert column.dtype.kind in KINDS[kind]
    assert column.tolist() == [complex(*map(float.fromhex, cell.split(";"))) for cell in cells]


def test_random_data_frames(r_code, tmp_path):
    r_code(
        "source(script, local = TRUE); write_frames(folder, 105, seed = 1)",
        script=str(Path(__file__).with_name("random_frames.R")),
        folder=str(tmp_path),
    )
    for number in range(1, 106):
        frame = read_r_frame(tmp_path / f"{number}.r")
        names, rows, *accounts = (tmp_path / f"{number}.r.txt").read_text().splitlines()
        assert frame.columns.tolist() == names.split()
        counted = isinstance(frame.index, pd.RangeIndex)
        assert list(map(str, frame.index + 1 if counted else frame.index)) == rows.split()
        for (_, column), account in zip(frame.items(), accounts, strict=True):
            assert_as_in_r(column, account)


def test_contrasts_value_labels_and_declared_missing_values(r_code, tmp_path):
    r_code(
        """
        d <- data.frame(named = factor(1:3), given = factor(c("c", "b", "a"), c("c", "b", "a")))
        contrasts(d$named) <- "contr.sum"
        contrasts(d$given) <- contr.helmert(3)
        d$crp <- structure(c(1, -9, 3), labels = c(refused = -9, tagged = NA), na_values = -9,
                           na_range = c(90, Inf), class = "haven_labelled_spss")
        d$arm <- addNA(factor(c("NA", NA, "b"), c("NA", "b")))
        saveRDS(d, file)""",
        file=str(tmp_path / "d.rds"),
    )
    frame = read_r_frame(tmp_path / "d.rds")
    assert frame.attrs["contrasts"]["named"] == "contr.sum"
    assert frame.attrs["contrasts"]["given"].to_dict() == {
        1: {"c": -1, "b": 1, "a": 0},
        2: {"c": -1, "b": -1, "a": 2},
    }
    assert frame["crp"].tolist() == [1, -9, 3]
    assert frame.attrs["labels"] == {"crp": {-9: "refused"}}
    assert frame.attrs["missing"] == {"crp": ([-9], (90, np.inf))}
    assert frame["arm"].tolist() == ["NA", "<NA>", "b"]


@pytest.mark.parametrize("ascii_", [False, True])
def test_a_working_session_gives_up_its_table_and_runs_nothing(r_code, tmp_path, ascii_):
    r_code(
        """
        e <- new.env()
        for (i in 1:1200) e[[paste0("v", i)]] <- i
        e$key <- as.raw(1:3)
        e$fit <- glm(am ~ wt, binomial, mtcars, model = FALSE, y = FALSE)["family"]
        e$compiled <- stats::lm
        e$primitive <- sum
        e$long <- reformulate(paste0("cg", 1:1500), "y", env = globalenv())
        e$calls <- expression(a + b, f(x = 1))
        e$pointer <- methods:::.newExternalptr()
        delayedAssign("trap", stop("never run"), assign.env = e, eval.env = globalenv())
        e$zz <- data.table::data.table(id = c("a", "b"), x = c(0.5, 1.5))
        save(list = ls(e), envir = e, file = file, eval.promises = FALSE, ascii = ascii)""",
        file=str(tmp_path / "all.RData"),
        ascii=ascii_,
    )
    assert read_r_frame(tmp_path / "all.RData").to_dict("list") == {"id": [*"ab"], "x": [0.5, 1.5]}
    objects = read_r_objects(tmp_path / "all.RData")
    assert (objects["v1200"].tolist(), objects["key"].tolist()) == ([1200], [1, 2, 3])
    assert objects["compiled"] is objects["long"] is objects["trap"] is None


def test_the_shapes_in_which_r_users_keep_betas_clocks_and_sheets(r_code, tmp_path):
    r_code(
        """
        to <- function(name) file.path(folder, name)
        probes <- sprintf("cg%08d", 1:3)
        b <- matrix(c(0.2, 0, 0.5, 0.8, 0.5, 0.2), 3, dimnames = list(probes, c("A", "B")))
        sheet <- data.frame(id = c("A", "B"), age = c(30, 40))
        saveRDS(b[, 1], to("A.rds"))
        saveRDS(.Internal(wrap_meta(b, 0L, 0L)), to("wrapped.rds"))
        saveRDS(Matrix::Matrix(b, sparse = TRUE), to("sparse.rds"))
        saveRDS(Matrix::Matrix(b, sparse = FALSE), to("dense.rds"))
        saveRDS(list(betas = b, pheno = sheet), to("list.rds"))
        means <- rowMeans(b)
        save(b, sheet, means, file = to("workspace.RData"))
        weights <- c("(Intercept)" = 1, setNames(c(10, 0, -2), probes))
        saveRDS(weights, to("coef.rds"))
        save(weights, sheet, file = to("fit.RData"))
        saveRDS(Matrix::Matrix(cbind(s1 = weights), sparse = TRUE), to("glmnet.rds"))

        # The slots of Bioconductor's classes, which need not be installed.
        s4 <- function(...) `attributes<-`(methods:::.defaultPrototype, list(...))
        minfi <- function(...) s4(
          assays = s4(data = s4(listData = list(...))), rowRanges = s4(ranges = s4(NAMES = probes)),
          colData = s4(rownames = sheet$id, listData = as.list(sheet["age"])))
        saveRDS(minfi(M = unname(log2(b / (1 - b))), CN = b + 9), to("minfi.rds"))
        saveRDS(list(GSE1 = s4(assayData = list2env(list(exprs = b)))), to("geo.rds"))""",
        folder=str(tmp_path),
    )
    for name in ("wrapped", "sparse", "dense", "list", "minfi", "geo"):
        betas = open_betas(tmp_path / f"{name}.rds").read()
        assert (betas.probes[2], betas.samples.tolist()) == ("cg00000003", ["A", "B"])
        assert_allclose(betas.values.T, [[0.2, 0, 0.5], [0.8, 0.5, 0.2]], rtol=1e-15)
    for name in ("list.rds", "list.rds:pheno", "workspace.RData", "minfi.rds"):
        assert read_r_frame(tmp_path / name)["age"].tolist() == [30, 40]
    one = open_betas(tmp_path / "A.rds").read()
    assert one.samples.tolist() == ["A"]
    assert_array_equal(one.values.T, [[0.2, 0, 0.5]])
    for clock in ("coef.rds", "glmnet.rds", "fit.RData:weights"):
        scores = pacebridge.score(tmp_path / "workspace.RData", clock=tmp_path / clock).table
        assert scores["score"].tolist() == pytest.approx([2, 8.6])
    with pytest.raises(InputError, match=r"no object 'c'\. It has 'b', 'sheet', 'means'"):
        open_betas(tmp_path / "workspace.RData:c")
