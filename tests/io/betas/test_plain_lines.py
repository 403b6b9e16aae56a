"""The compiled reader against Python's float(), and against the reader of any line."""

import re
import subprocess
import sys
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pacebridge.core.errors import InputError
from pacebridge.io.betas import BetaReading, source, text_matrix
from pacebridge.io.betas.decimals import BETA_GAPS, parse_plain
from pacebridge.io.files.text import read_blocks
from tests.io.betas.matrices import as_text, assert_same, simulated
from tests.io.betas.test_text import FRAME, forms


def parse(cells):
    """Each cell's value, and whether it was read, both within a line and at its end."""
    lines = [f"{cell};{cell}\n".encode() for cell in cells]
    starts = np.cumsum([0, *map(len, lines)])[:-1]
    values, is_read = parse_plain(b"".join(lines), starts, ";", np.arange(2), BetaReading())
    assert_array_equal(*values[is_read].T)
    return values[:, 0], is_read


def assert_exact(cells):
    """Gives the share that was read."""
    values, is_read = parse(cells)
    expected = np.array([float(cell) for cell in cells])
    assert_array_equal(values[is_read].view(np.int64), expected[is_read].view(np.int64))
    return is_read.mean()


@pytest.mark.parametrize("form", ["", ".3f", ".6f", ".8f", ".15g", ".16g", ".17g", ".18e", ".30f"])
def test_what_programs_write_is_all_read_exactly(form):
    random = np.random.default_rng(1)
    wide = random.normal(size=5000) * 10.0 ** random.integers(-12, 3, 5000)
    numbers = [0.0, -0.0, 1.0, *random.random(5000).tolist(), *wide.tolist()]
    cells = [format(number, form) for number in numbers]
    # Cut at a fixed place, a small number is no longer near a double, and may be near a boundary.
    assert assert_exact(cells) >= (0.99 if form == ".30f" else 1)


def test_any_digits_are_read_exactly_or_left():
    random = np.random.default_rng(2)
    digits = "".join(map(str, random.integers(0, 10, 20_100)))
    shapes = random.integers([0, 1, -120], [22, 25, 120], (20_000, 3)).tolist()
    cells = [
        f"{digits[at : at + whole]}.{digits[at + 30 : at + 30 + part]}" + f"E{power}" * (at % 2)
        for at, (whole, part, power) in enumerate(shapes)
    ]
    assert assert_exact(cells) > 0.8


def test_decimals_beside_a_rounding_boundary_are_read_exactly_or_left():
    random = np.random.default_rng(3)
    lows = random.random(3000) * 10.0 ** random.integers(-5, 19, 3000)
    middles = [(Decimal(low) + Decimal(np.nextafter(low, np.inf))) / 2 for low in lows]
    cells = [f"{middle:.{digits}g}" for middle in middles for digits in (16, 17, 18, 19, 28)]
    assert assert_exact(cells) > 0.5
    assert not parse(["9007199254740993", "0.500000000000000055511151231257827"])[1].any()


def test_nothing_but_a_number_or_a_word_for_missing_is_read():
    random = np.random.default_rng(4)
    letters = random.choice(list('0001..,-+eE"NAa :/é\0'), (30_000, 6))
    cells = ["".join(cell[: 1 + at % 6]) for at, cell in enumerate(letters)]
    values, is_read = parse(cells)
    assert is_read.sum() > 1000
    for at in np.flatnonzero(is_read):
        bare = re.sub('^"(.*)"$', r"\1", cells[at]).replace(",", ".")
        assert_array_equal(values[at], np.nan if bare.lower() in BETA_GAPS else float(bare))


@pytest.mark.parametrize("turned", [False, True])
def test_ordinary_variations_give_the_same_matrix(read, monkeypatch, turned):
    monkeypatch.setattr(text_matrix, "WORTH_COMPILING", 0)
    monkeypatch.setattr(source, "TILE_VALUES", 40)
    for content in forms(FRAME.T if turned else FRAME).values():
        assert_same(read(content), FRAME)
        assert_same(read(content, FRAME.index[[4, 1]]), FRAME.iloc[[1, 4]])


@given(st.sampled_from(",; "), st.sampled_from([None, "point"]), st.data())
def test_compiling_changes_no_value_and_no_refusal(read, delimiter, decimal, data):
    text = as_text(simulated(3, 3).round(2), delimiter)
    start = data.draw(st.integers(text.index("cg00000001"), len(text)))
    stop = data.draw(st.integers(start, start + 3))
    damaged = text[:start] + data.draw(st.text('",; \n\r0.e-', max_size=3)) + text[stop:]

    def outcome(worth_compiling):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(text_matrix, "WORTH_COMPILING", worth_compiling)
            try:
                return read(damaged, decimal=decimal).values.tobytes()
            except InputError as error:
                return str(error)

    assert outcome(0) == outcome(np.inf)


@pytest.mark.parametrize("encoding", [None, "utf-16"])
def test_lines_are_the_same_wherever_the_blocks_are_cut(write, encoding):
    path = write("Zoë\r\n\r\na\rb\n\n€\r\r\nlast".encode(encoding or "utf-8"))
    for size in range(1, 30):
        lines = [
            block[start:end].decode()
            for block, bounds in read_blocks(path, encoding, size)
            for start, end in pairwise(bounds)
        ]
        assert lines == ["Zoë\r\n", "\r\n", "a\r", "b\n", "\n", "€\r", "\r\n", "last\n"]


def loaded_in_reading(path, worth_compiling):
    code = f"""
import sys
from pacebridge.io.betas import open_betas, text_matrix
text_matrix.WORTH_COMPILING = {worth_compiling}
print(open_betas(sys.argv[1]).read().values.tobytes().hex(), *sys.modules)
"""
    values, *loaded = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert_array_equal(np.frombuffer(bytes.fromhex(values)).reshape(FRAME.shape), FRAME)
    return {"numba", "llvmlite"} & set(loaded)


def test_a_small_file_needs_no_compiled_parser(write):
    assert not loaded_in_reading(write(as_text(FRAME)), text_matrix.WORTH_COMPILING)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a variable for its caches")
def test_numba_is_loaded_only_to_make_the_parser_or_to_replace_a_damaged_one(
    write, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path = write(as_text(FRAME))
    assert loaded_in_reading(path, 0) == {"numba", "llvmlite"}
    assert loaded_in_reading(path, 0) == {"llvmlite"}
    [compiled] = (tmp_path / "cache").glob("*/*/*")
    compiled.write_bytes((whole := compiled.read_bytes())[:-100])
    assert loaded_in_reading(path, 0) == {"numba", "llvmlite"}
    assert len(compiled.read_bytes()) == len(whole)
