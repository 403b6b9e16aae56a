"""The line filter against files that Python's csv module wrote, whole or damaged."""

import csv
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacebridge.core.errors import InputError
from pacebridge.io.betas import open_betas
from tests.io.betas.matrices import as_text, assert_same, simulated

NAMES = st.text("aB01_.- ,;\t|\"'#![]é", min_size=1, max_size=5).filter(
    # A header of names such as 0.1 cannot be told from a row of values.
    lambda name: name == name.strip() and any(map(str.isalnum, name)) and name[0] != "0"
)
TITLES = ["", "Betas\n", "\n\n", "# by minfi, 2020\n", "[Header]\nSamples,3\n[Data]\n"]


@st.composite
def files(draw):
    frame = simulated(draw(st.integers(1, 5)), draw(st.integers(1, 4)), draw(st.integers(0, 9)))
    count = frame.shape[1]
    frame = frame.round(draw(st.sampled_from([0, 2, 17])))
    frame.columns = draw(st.lists(NAMES, min_size=count, max_size=count, unique=True))
    delimiter = draw(st.sampled_from(",;\t"))
    text = as_text(
        frame.T if draw(st.booleans()) else frame,
        delimiter,
        corner=draw(st.sampled_from(["ID_REF", "", "what", None])),
        gap=draw(st.sampled_from(["NA", "nan", "."])),
        decimal=draw(st.sampled_from(".,")),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        end=draw(st.sampled_from(["\n", "\r\n", "\n\n"])),
    )
    return frame, draw(st.sampled_from(TITLES)) + text


@given(files(), st.integers(1, 3))
def test_the_wanted_lines_are_read_as_written(read, file, step):
    frame, text = file
    assert_same(read(text, frame.index[::step]), frame[::step])


@given(files(), st.data())
def test_damage_is_read_or_refused_but_never_a_traceback(read, file, data):
    frame, text = file
    start = data.draw(st.integers(0, len(text)))
    stop = data.draw(st.integers(start, start + 3) | st.just(len(text)))
    damaged = text[:start] + data.draw(st.text('",;\t \n\r\0!0.e-[', max_size=3)) + text[stop:]
    with suppress(InputError):
        betas = read(damaged, data.draw(st.sampled_from([None, frame.index[::2]])))
        assert betas.values.shape == (len(betas.probes), len(betas.samples))
        assert not (np.abs(betas.values - 0.5) > 0.7).any()


@pytest.mark.parametrize(
    ("text", "sample"),
    [
        ("what,cg00000001\na.;1,0.5\n", "a.;1"),
        ('cg00000001\na0 ;|,"0,5"\n', "a0 ;|"),
        ("\tcg00000001\nPatient 1\t0.5\n", "Patient 1"),
        ("Betas\nwhat\t0  0\ncg00000001\t0.5\n", "0  0"),
        ('Betas\n"|B"\n"cg00000001";"0,5"\n', "|B"),
        ('# by minfi, 2020\n"100"\n"cg00000001"\t"0,5"\n', "100"),
        ("0.1SS\ncg00000001,0.5\n", "0.1SS"),
        ("id,cg00000001\nctl_1,0.5\n", "ctl_1"),
    ],
)
def test_names_do_not_mislead_the_search_for_the_layout(read, text, sample):
    betas = read(text)
    assert (betas.samples.tolist(), betas.values.tolist()) == ([sample], [[0.5]])


@pytest.mark.parametrize("text", ["Betas\nID_REF,cg00000000\n", 'Betas\n""\t"cg00000000"\t"cg-'])
def test_a_title_above_a_lone_header_is_refused(read, text):
    with pytest.raises(InputError):
        read(text)


def test_zero_bytes_are_refused_even_in_a_line_that_is_not_wanted(tmp_path):
    lines = "".join(f"cg{number:08},0.5,0.25\n" for number in range(10_000))
    path = tmp_path / "betas.csv"
    path.write_text("probe,a,b\n" + lines.replace("cg00009000", "\0\0\0\0" + "009000"))
    with pytest.raises(InputError, match=r"zero bytes.*Copy it again"):
        open_betas(path).read(["cg00000001", "cg00009000"])
