"""`--verify` and the measures of difference behind it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pacebridge.core.result import Result
from pacebridge.core.tolerance import Tolerance
from pacebridge.pace import slopes
from pacebridge.parity.differences import compare_results
from tests.recorded import FIXTURES

COMMAND = ("slopes", FIXTURES / "slopes/leave_one_out/panel.csv", "--model", "linear", "--verify")


@pytest.mark.r
def test_agreement_exits_0_and_saves_the_parity_table(cli, tmp_path):
    finished = cli(*COMMAND, "-o", tmp_path / "fit")
    assert finished.status == 0
    assert "quantities agree with R" in finished.err
    assert set(pd.read_csv(tmp_path / "fit/parity.csv")["status"]) == {"agrees"}


@pytest.mark.r
def test_a_planted_error_exits_1_and_writes_nothing(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(slopes, "YEARS_IN_T", 5.01)
    finished = cli(*COMMAND, "-o", tmp_path / "fit")
    assert finished.status == 1
    assert "DIFFER from R: participants.slope" in finished.err
    assert not (tmp_path / "fit").exists()


def result_of(**columns):
    return Result("any", {"t": pd.DataFrame(columns)}, {}, [], {})


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("absolute", 1),
        ("relative", 2),
        ("mixed", 1),
        ("largest", 0.25),
        ("std_error", 10),
        ("shortfall", 0.5),
        ("sd", 2**0.5 / 4.5),
    ],
)
def test_each_unit_by_hand(unit, expected):
    ours, theirs = (result_of(x=x, std_error=[0.1, 1]) for x in ([0.5, 3.5], [-0.5, 4]))
    parity = compare_results(ours, theirs, [Tolerance("t.x", 0.1, unit, "")])
    assert parity["difference"][0] == pytest.approx(expected)
    assert parity["status"][0] == "DIFFERS"


@pytest.mark.parametrize(
    "other",
    [
        result_of(x=[1.0, 2.0], label=["a", "b"]),
        result_of(x=[1.0, np.nan], label=["a", "c"]),
        result_of(x=[1.0], label=["a"]),
        result_of(x=[1.0, np.nan]),
        replace(result_of(x=[1.0, np.nan], label=["a", "b"]), summary={"extra": 1}),
    ],
)
def test_gaps_labels_rows_and_missing_quantities_never_pass(other):
    ours, loose = (
        result_of(x=[1.0, np.nan], label=["a", "b"]),
        [Tolerance("*", 1e9, "absolute", "")],
    )
    assert set(compare_results(ours, ours, loose)["status"]) == {"agrees"}
    assert "DIFFERS" in set(compare_results(ours, other, loose)["status"])
