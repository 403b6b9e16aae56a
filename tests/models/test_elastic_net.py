"""`glmnet` and `cv_glmnet` against R's, at its defaults, on simulated data."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.models import cv_glmnet, glmnet


def simulated(rows, columns):
    draw = np.random.default_rng(columns)
    x = draw.normal(size=(rows, columns)) * draw.uniform(0.1, 5, columns) + draw.normal(
        size=(rows, 1)
    )
    return x, x[:, :4] @ [1, -1, 0.5, 0.2] + draw.normal(size=rows)


CASES = [
    ((100, 20), {}),
    ((100, 20), {"alpha": 0}),
    ((60, 8), {"alpha": 0.5, "penalty_factor": [0, 1, 2, 0.5, 1, 1, 3, 1], "nlambda": 20}),
    ((40, 600), {"alpha": 0.5, "penalty_factor": [0, 0, *np.linspace(0.5, 2, 598)]}),
    ((50, 70), {"lambda_": [0.05, 2, 0.5], "foldid": [1, 2, 3, 4, 1] * 10}),
    ((24, 10), {"lambda_min_ratio": 0.05, "nfolds": 12}),
]


@pytest.mark.r
@pytest.mark.parametrize(("shape", "options"), CASES)
def test_the_path_and_its_error_are_glmnets(r_code, shape, options, tmp_path):
    x, y = simulated(*shape)
    theirs = r_code(
        """
        set.seed(7)
        cv <- suppressWarnings(do.call(glmnet::cv.glmnet, c(list(x, y), options)))
        list(lambda = cv$lambda, cvm = cv$cvm, cvsd = cv$cvsd, df = cv$glmnet.fit$df,
             dev_ratio = cv$glmnet.fit$dev.ratio, chosen = c(cv$lambda.min, cv$lambda.1se),
             every = as.numeric(coef(cv$glmnet.fit)), between = as.numeric(coef(cv, s = 0.3)),
             predicted = as.numeric(predict(cv, x)))
        """,
        x=x,
        y=y,
        options={name.rstrip("_").replace("_", "."): value for name, value in options.items()},
    )
    ours = pacebridge.load(cv_glmnet(x, y, seed=7, **options).save(tmp_path / "cv"))
    path = glmnet(x, y, **{k: v for k, v in options.items() if "fold" not in k})
    found = dict(ours.table) | {
        "chosen": [ours.summary["lambda_min"], ours.summary["lambda_1se"]],
        "every": path.coef().to_numpy().ravel("F"),
        "between": ours.coef(0.3),
        "predicted": ours.predict(x),
    }
    for name, expected in theirs.items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-8, atol=1e-10, err_msg=name)


def test_frames_are_matched_by_their_labels():
    x, y = simulated(30, 5)
    frame = pd.DataFrame(x, columns=list("abcde"))
    fit = glmnet(frame, pd.Series(y))
    pd.testing.assert_series_equal(fit.predict(frame[list("edcba")], 0.1), fit.predict(frame, 0.1))
    with pytest.raises(pacebridge.InputError, match="list the samples differently"):
        glmnet(frame, pd.Series(y)[::-1])
