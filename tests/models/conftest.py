"""Plain R as the judge: it runs each call as a user would, with none of our scripts."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import pacebridge
from pacebridge.rbridge.runtime import find_runtime

SCRIPT = """
options(warn = -1)
{setup}
cases <- jsonlite::read_json("cases.json")
answers <- lapply(seq_along(cases), function(i) {{
  d <- eval(str2lang(cases[[i]]$data))
  saveRDS(d, paste0(i, ".rds"))
  fit <- eval(str2lang(cases[[i]]$call))
  lapply(cases[[i]]$asked, function(code) {{
    value <- eval(str2lang(code))
    if (is.character(value)) as.list(value) else as.list(sprintf("%.17g", as.numeric(as.matrix(value))))
  }})
}})
jsonlite::write_json(answers, "answers.json", auto_unbox = TRUE)
"""
COEFFICIENTS = {
    "term": "names(coef(fit))",
    "estimate": "coef(fit)",
    "std_error": "sqrt(diag(vcov(fit)))[names(coef(fit))]",
}


@dataclass
class Answer:
    """What R said of one call. `answer[name]` is a value that was asked for, flattened by columns."""

    call: str
    file: Path
    values: dict

    def __getitem__(self, name):
        return np.array([np.nan if one == "NA" else float(one) for one in self.values[name]])

    def ours(self, **options):
        return pacebridge.fit(self.call, self.file, **options)

    def check(self, fit=None, limit=1e-6):
        """The terms' names; and the estimates and errors, within `limit` of a standard error."""
        fit = self.ours() if fit is None else fit
        assert list(fit.coef.index) == self.values["term"]
        aliased = np.isnan(self["estimate"])
        assert list(fit.coef.isna()) == list(aliased)
        for name in ("estimate", "std_error"):
            apart = (fit.table[name] - self[name]).to_numpy() / self["std_error"]
            assert (np.abs(apart[~aliased]) <= limit).all(), (name, apart)
        return fit


@pytest.fixture(scope="session")
def plain_r(tmp_path_factory):
    """Runs cases in one R process: `(data, call)` or `(data, call, {name: R code on fit and d})`.

    `data` is R code for the table, which the call knows as `d`. Returns an `Answer` for each.
    """

    def run(cases, setup="", asked=COEFFICIENTS):
        folder = tmp_path_factory.mktemp("plain_r")
        listed = [
            {"data": data, "call": call, "asked": asked | (more[0] if more else {})}
            for data, call, *more in cases
        ]
        (folder / "cases.json").write_text(json.dumps(listed), "utf-8")
        (folder / "run.R").write_text(SCRIPT.format(setup=setup), "utf-8")
        runtime = find_runtime()
        ran = subprocess.run(
            [runtime.rscript(), "run.R"], cwd=folder, env=runtime.environment(), capture_output=True
        )
        assert ran.returncode == 0, ran.stderr.decode()
        answers = json.loads((folder / "answers.json").read_text("utf-8"))
        return [
            Answer(case["call"], folder / f"{number}.rds", values)
            for number, (case, values) in enumerate(zip(listed, answers, strict=True), 1)
        ]

    return run
