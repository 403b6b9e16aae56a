import numpy as np
import pytest
from numpy.testing import assert_allclose

from pacebridge.core.errors import InputError
from tests.io.betas.matrices import as_text, simulated

BETAS = simulated(30)
SCALES = {"beta": BETAS, "percent": 100 * BETAS, "m": np.log2(BETAS / (1 - BETAS))}


@pytest.mark.parametrize("held", SCALES)
@pytest.mark.parametrize("stated", SCALES)
def test_a_scale_is_converted_if_stated_and_named_if_not(read, held, stated):
    if held == stated:
        assert_allclose(read(as_text(SCALES[held]), scale=stated).values, BETAS, rtol=1e-14)
    else:
        advice = "leave out --scale" if held == "beta" else f"use --scale {held}\\.$"
        with pytest.raises(InputError, match=advice):
            read(as_text(SCALES[held]), scale=stated)


def test_infinite_m_values_are_betas_of_0_and_1(read):
    text = "probe,A,B,C,D\ncg00000001,-Inf,inf,0,2\n"
    assert read(text, scale="m").values.tolist() == [[0, 1, 0.5, 0.8]]
    with pytest.raises(InputError, match="--scale m"):
        read(text)


def test_betas_may_stray_a_little(read):
    assert read("probe,A,B\ncg00000001,-0.2,1.2\n").values.tolist() == [[-0.2, 1.2]]
    with pytest.raises(InputError, match=r"'cg00000001' is 1\.21 in sample 'B'"):
        read("probe,A,B\ncg00000001,-0.2,1.21\n")


@pytest.mark.parametrize("scale", SCALES)
def test_a_code_for_a_gap_is_not_taken_for_a_value(read, scale):
    with pytest.raises(InputError, match=r"is -99 in sample 'S3'.*--missing-value"):
        read(as_text(SCALES[scale], gap="-99"), scale=scale)
