"""Reads lines of plain decimals in one compiled pass, and says which lines it could not read.

A decimal is m·10^e, where the integer m has its first 18 digits. If m has at most 15, and 10^−e is
a double, one division rounds correctly (Clinger, 1990). Otherwise each is the sum of two doubles,
m = a + a′ and 10^e = b + b′. With r the rounding error of a·b, found exactly (Dekker, 1971),

    m·10^e = fl(a·b) + (r + a·b′ + a′·b),  to within 2^−100 of its size.

Digits that were dropped add less than 10^e. The answer stands only if both ends of that margin
round to the same double.
"""

from fractions import Fraction

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import register_jitable
from numpy.typing import NDArray

from pacebridge.core.arrays import Floats, Ints

_Bytes = NDArray[np.uint8]
_FURTHEST, _FULL = 99, 10**17
_EXACT = [Fraction(10) ** power for power in range(-_FURTHEST, _FURTHEST + 1)]
_TENS = np.array([(float(ten), float(ten - Fraction(float(ten)))) for ten in _EXACT])
_LF, _CR, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _E = b'\n\r"+,-.0e'
_LOWER_CASE, _NO_WORD = 32, 1
_POWERS = 10 ** np.arange(19)
# Arithmetic on eight bytes at once overflows, which is defined only for unsigned integers.
_ZEROS, _PAST_NINE, _HIGH_BITS = (np.uint64(0x0101010101010101 * one) for one in (_ZERO, 118, 128))
_MERGES = np.array(
    [
        (10 << 8 | 1, 8, 0x00FF00FF00FF00FF),
        (100 << 16 | 1, 16, 0x0000FFFF0000FFFF),
        (10_000 << 32 | 1, 32, 0x00000000FFFFFFFF),
    ],
    np.uint64,
)
"""The factors, shifts and masks that merge digits into pairs, fours and an eight."""
_inner = register_jitable(error_model="numpy", _nrt=False, forceinline=True)


@_inner
def _byte(text: _Bytes, at: int) -> int:
    return np.int64(text[at])  # type: ignore[return-value]


@_inner
def _digits(text: _Bytes, at: int, m: int) -> tuple[int, int, int]:
    """Appends digits to m. Gives their end, m, and how many it had no room for."""
    dropped = 0
    while _ZERO <= _byte(text, at) <= _ZERO + 9:
        if m < _FULL:
            m = 10 * m + _byte(text, at) - _ZERO
        else:
            dropped += 1
        at += 1
    return at, m, dropped


@_inner
def _many_digits(text: _Bytes, size: int, at: int, m: int) -> tuple[int, int, int]:
    """As `_digits`, with up to eight at a time, in the bytes of one integer."""
    while at + 8 <= size:
        eight = np.uint64(0)
        for place in range(8):
            eight |= np.uint64(_byte(text, at + place)) << np.uint64(8 * place)
        eight ^= _ZEROS
        count = np.int64(trailing_zeros((eight | eight + _PAST_NINE) & _HIGH_BITS)) >> 3  # type: ignore[call-arg]
        if count == 0 or m >= _POWERS[np.uint64(18 - count)]:
            break
        eight <<= np.uint64(64 - 8 * count)
        for step in range(3):
            eight = eight * _MERGES[step, 0] >> _MERGES[step, 1] & _MERGES[step, 2]
        at, m = at + count, m * _POWERS[np.uint64(count)] + np.int64(eight)
        if count < 8:
            return at, m, 0
    return _digits(text, at, m)


@_inner
def _rounded(m: int, e: int, dropped: int) -> float:
    """NaN where it is not sure."""
    a = float(m)
    if m < 10**15 and -22 <= e <= 0:
        return a / float(_TENS[_FURTHEST - e, 0])
    if abs(e) > _FURTHEST:
        return np.nan
    b, b_rest = _TENS[_FURTHEST + e, 0], _TENS[_FURTHEST + e, 1]
    a_wide, b_wide, product = a * (2**27 + 1), b * (2**27 + 1), a * b
    a_top, b_top = a_wide - (a_wide - a), b_wide - (b_wide - b)
    a_low, b_low = a - a_top, b - b_top
    r = a_top * b_top - product + a_top * b_low + a_low * b_top + a_low * b_low
    rest, margin = r + (a * b_rest + (m - int(a)) * b), product * 2.0**-95
    least = product + (rest - margin)
    return least if least == product + (rest + margin + b * (dropped > 0)) else np.nan


@_inner
def _decimal(text: _Bytes, size: int, start: int, mark: int) -> tuple[int, float]:
    """Its end and its value, or its start and NaN. `mark` may stand for the point."""
    negative = _byte(text, start) == _MINUS
    first = start + 1 if negative else start
    at, m, dropped = _digits(text, first, 0)
    e, count = dropped, at - first
    if _byte(text, at) == _POINT or _byte(text, at) == mark:
        first = at + 1
        at, m, more = _many_digits(text, size, first, m)
        e, count, dropped = e + more - (at - first), count + at - first, dropped + more
    if _byte(text, at) | _LOWER_CASE == _E:
        sign = _byte(text, at + 1)
        first = at + 1 + (sign in (_MINUS, _PLUS))
        at, power, _ = _digits(text, first, 0)
        e, count = e - power if sign == _MINUS else e + power, min(count, at - first)
    value = _rounded(m, e, dropped)
    return (at, -value if negative else value) if count and value == value else (start, np.nan)


@_inner
def _field(text: _Bytes, at: int, delimiter: int) -> int:
    """Its end, or −1 if a quote is left open."""
    quoted = False
    while True:
        byte = _byte(text, at)
        if byte in (_LF, _CR) or (byte == delimiter and not quoted):
            return -1 if quoted else at
        quoted, at = quoted != (byte == _QUOTE), at + 1


@_inner
def _is_among(text: _Bytes, start: int, end: int, words: Ints) -> bool:
    """Each word is the integer of its bytes in lower case, after a 1. A 0 ends the list."""
    word, one = _NO_WORD, 0
    for at in range(start, end):
        byte = _byte(text, at)
        word = word << 8 | (byte | _LOWER_CASE if 65 <= byte <= 90 else byte)
    while words[one] not in (0, word):
        one += 1
    return bool(words[one]) and end - start < 8


def read_plain(
    text: _Bytes,
    starts: Ints,
    missing: Ints,
    places: Ints,
    values: Floats,
    is_read: _Bytes,
    size: int,
    rows: int,
    fields: int,
    columns: int,
    delimiter: int,
    commas: int,
) -> None:
    """Fills a row of `values` from each line, which must have its ending.

    `places` has each field's column, or −1 to pass over it. `commas` may be decimal marks.
    The arrays come as pointers, so `size` is that of `text`, and `values` is flat.
    """
    quoted_mark = _COMMA if commas else _POINT
    bare_mark = _POINT if delimiter == _COMMA else quoted_mark
    for row in range(rows):
        at = starts[row]
        for field in range(fields):
            is_zero = places[field] >= 0 and _byte(text, at) == _ZERO
            if is_zero and (_byte(text, at + 1) == _POINT or _byte(text, at + 1) == bare_mark):
                # Nearly every beta: with no sign or quote to wait for, it is read much sooner.
                end, m, dropped = _many_digits(text, size, at + 2, 0)
                value = _rounded(m, dropped + at + 2 - end, dropped)
                if _byte(text, end) == delimiter and value == value:
                    values[row * columns + places[field]], at = value, end + 1
                    continue
            if places[field] < 0:
                end = _field(text, at, delimiter)
            else:
                quoted = _byte(text, at) == _QUOTE
                end, value = _decimal(
                    text, size, at + 1 if quoted else at, quoted_mark if quoted else bare_mark
                )
                if value != value:
                    end = _field(text, at, delimiter)
                    if not _is_among(text, at + quoted, end - quoted, missing):
                        break
                elif quoted:
                    end = end + 1 if _byte(text, end) == _QUOTE else -1
                values[row * columns + places[field]] = value
            if end < 0:
                break
            if _byte(text, end) != delimiter:
                is_read[row] = field == fields - 1 and _byte(text, end) in (_LF, _CR)
                break
            at = end + 1
