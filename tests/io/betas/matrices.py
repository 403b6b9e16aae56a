"""A small simulated matrix, and the forms in which users bring one."""

import csv
import io

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal


def simulated(probes=6, samples=4, seed=0):
    values = np.random.default_rng(seed).random((probes, samples))
    values[-1, -1] = np.nan if values.size > 1 else 0.5
    return pd.DataFrame(
        values,
        index=[f"cg{number:08d}" for number in range(probes)],
        columns=[f"S{number}" for number in range(samples)],
    )


def as_text(
    frame, delimiter=",", corner="probe", gap="NA", decimal=".", quoting=csv.QUOTE_MINIMAL, end="\n"
):
    """`corner=None` writes R's short header."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=end)
    writer.writerow([*([] if corner is None else [corner]), *frame.columns])
    for name, row in zip(frame.index, frame.to_numpy().tolist(), strict=True):
        cells = (gap if np.isnan(value) else repr(value).replace(".", decimal) for value in row)
        writer.writerow([name, *cells])
    return text.getvalue()


def assert_same(betas, frame):
    assert betas.probes.tolist() == frame.index.tolist()
    assert betas.samples.tolist() == frame.columns.tolist()
    assert betas.values.dtype == np.float64
    assert_array_equal(betas.values, frame.to_numpy(float))
