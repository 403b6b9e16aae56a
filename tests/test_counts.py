"""Counts agree with their nouns and verbs, in both engines and in the closing line of a check."""

from pathlib import Path

import pandas as pd
import pytest

from pacebridge.core.counts import counted
from pacebridge.parity.differences import AGREES, DIFFERS, NOT_CHECKED, verdict

PHRASES = [
    (1, "sample(s) has/have none", None, "1 sample has none"),
    (0, "sample(s) has/have none", None, "0 samples have none"),
    (100_000, "person/people", None, "100,000 people"),
    (1, "row(s) was/were", 1200, "1 of 1,200 rows was"),
    (1, "row(s) was/were", 1, "1 of 1 row was"),
    (2, "the site(s) is/are", 3, "2 of the 3 sites are"),
]


@pytest.mark.parametrize(("count", "words", "of", "expected"), PHRASES)
def test_words_agree_with_their_count(count, words, of, expected):
    assert counted(count, words, of) == expected


@pytest.mark.r
def test_r_words_them_alike(r_code):
    calls = (f'counted({count}, "{words}", {of or "NULL"})' for count, words, of, _ in PHRASES)
    code = f"source(common, local = TRUE); paste({', '.join(calls)}, sep = '; ')"
    common = Path(__file__).parents[1] / "r_scripts/common.R"
    assert r_code(code, common=common.as_posix()).item() == "; ".join(one[-1] for one in PHRASES)


@pytest.mark.parametrize(
    ("agreeing", "differing", "unchecked", "expected"),
    [
        (13, 0, 0, "All 13 quantities agree with R."),
        (5, 0, 8, "All 5 compared quantities agree with R. Another 8 were not checked."),
        (1, 0, 1, "The 1 compared quantity agrees with R. Another 1 was not checked."),
        (0, 0, 2, "Nothing was compared with R: 2 quantities were not checked."),
        (3, 2, 0, "2 of 5 quantities DIFFER from R: x, x."),
        (4, 1, 8, "1 of 5 compared quantities DIFFERS from R: x. Another 8 were not checked."),
    ],
)
def test_what_was_not_checked_is_neither_agreement_nor_failure(
    agreeing, differing, unchecked, expected
):
    status = [AGREES] * agreeing + [DIFFERS] * differing + [NOT_CHECKED] * unchecked
    assert verdict(pd.DataFrame({"quantity": "x", "status": status})) == expected
