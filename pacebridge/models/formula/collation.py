"""The order in which R sorts text: Unicode's default, which it has from the ICU library.

Texts are compared by their letters, then by their accents, then by case, with small letters first.
Spaces and signs come before digits, and digits before letters.
"""

from functools import cache
from itertools import filterfalse
from unicodedata import category, combining, normalize

_SIGNS = "\t\n\r _-–—,;:!?.'‘’\"“”()[]{}§@*/\\&#%‰`^°+±÷×<=>|~−≤≥$£€"
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_LETTERS = str.maketrans({"ø": "o\u0338", "Ø": "O\u0338", "ł": "l\u0338", "Ł": "L\u0338"})
_PAIRS = str.maketrans({"ß": "ss\u0335", "æ": "a\u0335e", "Æ": "A\u0335E", "œ": "o\u0335e"})
_SPELT_OUT = _LETTERS | _PAIRS


def collation_key(text: str) -> tuple[list[int], list[int], list[bool], str]:
    spelt = text if text.isascii() else normalize("NFKD", text.translate(_SPELT_OUT))
    bare = [*filterfalse(combining, spelt)]
    return [*map(_letter, bare)], [*map(_accent, spelt)], [*map(str.isupper, bare)], text


@cache
def _letter(one: str) -> int:
    """Its rank: the listed signs, other signs, and then digits and letters."""
    if one in _SIGNS:
        return _SIGNS.index(one)
    return (2 if category(one)[0] in "LN" else 1) << 32 | ord(one.lower()[0])


@cache
def _accent(one: str) -> int:
    return combining(one) and (_ACCENTS.index(one) + 1 if one in _ACCENTS else ord(one))
